"""Storing a skill's versions, and each change of their state. A version begins as a candidate, whoever wrote it."""

import re

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit
from layers.core.embeddings import Embeddings
from layers.core.errors import AlreadyDecided
from layers.core.memories import revise_memory, store_memories
from layers.core.models import Layer, Memory, Passage, ReviewItem, State, Workspace
from layers.core.models import State as MemoryState
from layers.core.models.memories import BY_RULES, VERBATIM
from layers.core.passages import span_passages
from layers.core.sensitive_data import guarded_reason, in_the_clear
from layers.core.workspaces import lock_owner
from layers.language.model_io import Vector
from layers.language.sentences import Span, sentence_spans
from layers.procedural import drafting
from layers.procedural.content import SkillContent
from layers.procedural.models import SKILL_KIND, Skill, Topic, Transition
from layers.procedural.topics import vector_of

# --- Items in the review inbox

CANDIDATE, PROMOTION = "skill", "promotion"


def items_of(skill: Skill) -> QuerySet[ReviewItem]:
    return ReviewItem.objects.filter(workspace=skill.workspace_id, memory=skill.pk)


def open_item(kind: str, skill: Skill) -> None:
    """Open a skill's review item. It has one of each kind, which keeps its note when it comes back."""
    fresh = {"state": ReviewItem.State.OPEN, "decision": "", "reason": "", "decided_by": "", "decided_at": None}
    if not items_of(skill).filter(kind=kind).update(**fresh, snoozed_until=None, revision=F("revision") + 1):
        ReviewItem.objects.create(workspace_id=skill.workspace_id, memory_id=skill.pk, kind=kind)


def mark_changed(skill: Skill) -> None:
    """Raise the revision of a skill's review items, so that no decision is taken on its old words."""
    items_of(skill).update(revision=F("revision") + 1)


def close_item(kind: str, skill: Skill, *, actor: str, decision: str = "", reason: str = "") -> None:
    """Close a skill's open review item with a decision or, without one, as moot."""
    items_of(skill).filter(kind=kind, state=ReviewItem.State.OPEN).update(
        state=ReviewItem.State.DECIDED if decision else ReviewItem.State.MOOT,
        decision=decision,
        reason=guarded_reason(reason, skill.workspace),
        decided_by=actor,
        decided_at=timezone.now(),
    )


# --- Changes of state

SkillState = Skill.State


def move(skill: Skill, state: str, *, actor: str, reason: str, percent: int = 0, by_person: bool = True) -> None:
    """Put a skill in a state, and update its history, memory and review items. Call it under the workspace's lock."""
    skill.state, skill.canary_percent, skill.curated = state, percent, skill.curated or by_person
    skill.closed_with = skill.successes if state in Skill.CLOSED else 0
    skill.save()
    reason = guarded_reason(reason, skill.workspace)
    Transition.objects.create(skill=skill, state=state, canary_percent=percent, actor=actor, reason=reason)
    audit.record(workspace_id=skill.workspace_id, actor=actor, action=f"skill.{state}", target=skill, percent=percent)
    served = MemoryState.ACTIVE if state in Skill.RELEASED else MemoryState.ARCHIVED
    if skill.memory.state != served:
        revise_memory(memory=skill.memory, actor=actor, reason=reason or state, state=served)
    if state == SkillState.CANDIDATE:
        open_item(CANDIDATE, skill)
    else:
        close_item(CANDIDATE, skill, actor=actor)
    if state != SkillState.CANARY:
        close_item(PROMOTION, skill, actor=actor)


def lapse(skill: Skill, *, actor: str) -> None:
    """Take back a candidate that mining proposed. Call it under the workspace's lock."""
    move(skill, SkillState.RETIRED, actor=actor, reason="lapsed", by_person=False)


def make_way(skill: Skill, *, actor: str) -> None:
    """Free the one place for a waiting version. Call it under the workspace's lock.

    A candidate that mining proposed lapses. One that a person has touched raises `AlreadyDecided`.
    """
    if waiting := skill.versions().filter(state=SkillState.CANDIDATE).first():
        if waiting.curated:
            words = gettext("Version %(version)d of this skill is already waiting for review. Edit or reject that one.")
            raise AlreadyDecided(words % {"version": waiting.version})
        lapse(waiting, actor=actor)


# --- Writing and editing versions

IMPORTANCE = 0.8
MOST_TRIGGER_PASSAGES = 8
# The digest of the one passage that embeds no text: the centre of the tasks that a skill was learned from.
CENTRE = 0
_EXAMPLE = re.compile(r'“([^“”]+)”|"([^"]+)"')


@transaction.atomic
def write_skill(
    *,
    workspace: Workspace,
    content: SkillContent,
    actor: str,
    origin: str = Skill.Origin.WRITTEN,
    after: Skill | None = None,
) -> Skill:
    """Store a person's skill or, with `after`, their next version of one. A waiting mined proposal gives way."""
    content = _guarded(content, workspace)
    lock_owner(workspace.pk, None)
    if after:
        make_way(after, actor=actor)
    centre = centre_of(after) if after and after.content.trigger == content.trigger else None
    topic = after.versions().exclude(topic=None).first() if after else None
    skill = create_skill(
        workspace_id=workspace.pk,
        content=content,
        actor=actor,
        origin=origin,
        after=after,
        centre=centre,
        topic=topic.topic if topic else None,
    )
    drafting.recount(skill)
    return skill


def create_skill(
    *,
    workspace_id: int,
    content: SkillContent,
    actor: str,
    origin: str,
    after: Skill | None,
    centre: Vector | None,
    topic: Topic | None,
) -> Skill:
    """Store a new version as a candidate, with its memory and review item. Call it under the workspace's lock."""
    now = timezone.now()
    memory = Memory(
        workspace_id=workspace_id,
        layer=Layer.PROCEDURAL,
        kind=SKILL_KIND,
        text=content.text,
        extractor=BY_RULES if origin == Skill.Origin.MINED else VERBATIM,
        state=State.ARCHIVED,
        speaker="workspace",
        importance=IMPORTANCE,
        confidence=1,
        at=now,
        said_on=now.date(),
    )
    store_memories(memories=[memory], passages=passages_of(memory, content, centre), actor=actor, reason=origin)
    skill = Skill.objects.create(
        memory=memory,
        workspace_id=workspace_id,
        family=after.family if after else memory.pk,
        version=after.versions().count() + 1 if after else 1,
        origin=origin,
        curated=origin != Skill.Origin.MINED,
        topic=topic,
        **_columns(content),
    )
    Transition.objects.create(skill=skill, state=skill.state, canary_percent=0, actor=actor, reason=origin)
    open_item(CANDIDATE, skill)
    return skill


@transaction.atomic
def edit_skill(
    *, skill: Skill, content: SkillContent, actor: str, reason: str = "", revision: int | None = None
) -> None:
    """Change a candidate in place; no other state can be. With a new trigger, it is matched by that trigger alone."""
    read_under_lock(skill, revision)
    if skill.state != Skill.State.CANDIDATE:
        raise AlreadyDecided(gettext("Only a candidate can be edited. Write a new version of this skill instead."))
    content, reason = _guarded(content, skill.workspace), guarded_reason(reason, skill.workspace)
    centre = centre_of(skill) if content.trigger == skill.content.trigger else None
    skill.curated = True
    reword(skill, content, centre, actor=actor, reason=reason or "revised", extractor=VERBATIM)
    drafting.recount(skill)


def reword(
    skill: Skill, content: SkillContent, centre: Vector | None, *, actor: str, reason: str, extractor: str = BY_RULES
) -> None:
    """Give a skill new content, as a new revision if it differs. Call it under the workspace's lock.

    A reviewer who has the old words before them can no longer decide.
    """
    memory, is_changed = skill.memory, content != skill.content
    for name, value in _columns(content).items():
        setattr(skill, name, value)
    skill.save()
    if is_changed:
        memory.text = content.text
        passages = passages_of(memory, content, centre)
        revise_memory(
            memory=memory, actor=actor, reason=reason, passages=passages, text=memory.text, extractor=extractor
        )
        mark_changed(skill)
    elif centre is not None:
        memory.passages.filter(digest=CENTRE).update(vector=centre)


def read_under_lock(skill: Skill, revision: int | None = None) -> None:
    """Take the workspace's lock and reload a skill. Raise `AlreadyDecided` if it is past the caller's `revision`."""
    lock_owner(skill.workspace_id, None)
    skill.refresh_from_db(from_queryset=Skill.objects.select_related("memory"))
    if revision not in (None, skill.memory.version):
        raise AlreadyDecided(gettext("This skill has changed since you read it. Read it again."))


def centre_of(skill: Skill) -> Vector | None:
    """Return the centre of the tasks that a skill was learned from, if it has one."""
    stored = Passage.objects.filter(memory=skill.pk, digest=CENTRE).values_list("vector", flat=True).first()
    return None if stored is None else vector_of(stored)


def _columns(content: SkillContent) -> dict[str, object]:
    return {"name": content.name, "tools": list(content.path), "fields": content.model_dump(mode="json")}


def passages_of(memory: Memory, content: SkillContent, centre: Vector | None) -> list[Passage]:
    """Build the passages that a query is compared with.

    The first is the name, or the centre if there is one. The others are the examples that the trigger quotes or, if it
    quotes none, its sentences.
    """
    trigger, start = content.trigger, memory.text.index("\n") + 1
    spans = [Span(*found.span(found.lastindex or 0)) for found in _EXAMPLE.finditer(trigger)]
    spans = [Span(start + span.start, start + span.end) for span in spans or sentence_spans(trigger)]
    name = Span(start - 1 - len(content.name), start - 1)
    embeddings = Embeddings(memory.workspace_id, None)
    first, *rest = span_passages(memory, [name, *spans[:MOST_TRIGGER_PASSAGES]], embeddings)
    if centre is not None:
        first.digest, first.vector = CENTRE, centre
    return [first, *rest]


def _guarded(content: SkillContent, workspace: Workspace) -> SkillContent:
    """Apply the workspace's privacy rules to a skill's content."""
    written = content.model_dump()
    return content if (guarded := in_the_clear(written, workspace)) == written else SkillContent.checked(guarded)
