"""The workspace's own knowledge, which is recalled for every user, and edits that may be of any memory."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext

from layers.core.embeddings import Embeddings
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.memories import revise_memory
from layers.core.models import Memory, State, Workspace
from layers.core.reviews import LONGEST_REASON
from layers.core.sensitive_data import guarded_reason, in_the_clear
from layers.core.workspaces import lock_owner
from layers.language.lexicon import has_chinese
from layers.language.statements.claim import Claim
from layers.language.terms import canonical
from layers.language.text import storable
from layers.semantic import cards, editing
from layers.semantic.bookkeeping import review_clashes
from layers.semantic.editing import LONGEST_TEXT
from layers.semantic.entities import World
from layers.semantic.extraction import domains_of
from layers.semantic.models import Card, CardKind, Entity, Relation
from layers.semantic.profile import current_cards
from layers.semantic.rulings import ruling
from layers.semantic.statements import Statement

# --- The forms of knowledge, each of which checks its fields and words them in their own language

LONGEST_NAME = 100
MOST_FACTS = 20
MOST_VALUES = 50
HIGHEST_PRIORITY = 1_000_000
_OWN_CONJUNCTION = re.compile(
    r"(?i)^(?:(?:when(?:ever)?|if)\s+|如果|每当|当(?![天日月年前地]))|(?:的时候|(?<![小超准按及临同暂])时)$"
)


@dataclass(kw_only=True)
class Rule:
    """A business rule: what to do, and when."""

    kind: ClassVar[str] = CardKind.RULE

    condition: dict[str, list[str]] = field(default_factory=dict)
    """Each fact that a recall must pass, with the values that it may have."""
    when: str = ""
    action: str
    priority: int = 0
    """Higher loads first."""

    def __post_init__(self) -> None:
        self.condition = _checked_condition(self.condition)
        self.when, self.action = _checked("when", self.when, may_be_empty=True), _checked("action", self.action)
        if abs(self.priority) > HIGHEST_PRIORITY:
            raise InvalidInput(
                "priority", gettext("A priority is between -%(most)s and %(most)s.") % {"most": f"{HIGHEST_PRIORITY:,}"}
            )
        _check_length("action", self.text)

    @property
    def text(self) -> str:
        chinese = has_chinese(self.when + self.action)
        equals, either, both, whole = (
            ("为", "或", "，且", "当{}时：{}") if chinese else (" is ", " or ", ", and ", "When {}: {}")
        )
        # Postgres keeps the keys of JSON in an order of its own, and the text must not depend on it.
        clauses = [f"{name}{equals}{either.join(values)}" for name, values in sorted(self.condition.items())]
        clauses += filter(None, [_OWN_CONJUNCTION.sub("", self.when.rstrip(" .,:。，："))])
        action = _with_full_stop(self.action, chinese)
        return whole.format(both.join(clauses), action) if clauses else action


@dataclass(kw_only=True)
class Case:
    """A problem that came up, and how it was solved."""

    kind: ClassVar[str] = CardKind.CASE

    problem: str
    solution: str
    outcome: str = ""

    def __post_init__(self) -> None:
        self.problem, self.solution = _checked("problem", self.problem), _checked("solution", self.solution)
        self.outcome = _checked("outcome", self.outcome, may_be_empty=True)
        _check_length("solution", self.text)

    @property
    def text(self) -> str:
        parts = (self.problem, self.solution, self.outcome)
        chinese = has_chinese("".join(parts))
        labels = ("问题：", "解决办法：", "结果：") if chinese else ("Problem: ", " Solution: ", " Outcome: ")
        return "".join(
            label + _with_full_stop(part, chinese) for label, part in zip(labels, parts, strict=True) if part
        )


@dataclass(kw_only=True)
class Expertise:
    """Who knows about a topic."""

    kind: ClassVar[str] = CardKind.EXPERTISE

    person: str
    topic: str

    def __post_init__(self) -> None:
        self.person, self.topic = (
            _checked("person", self.person, LONGEST_NAME),
            _checked("topic", self.topic, LONGEST_NAME),
        )
        if canonical(self.person) == canonical(self.topic):
            raise InvalidInput("topic", gettext("The topic must differ from the person."))

    @property
    def text(self) -> str:
        chinese = has_chinese(self.person + self.topic)
        return _with_full_stop(f"{self.person}{'熟悉' if chinese else ' knows about '}{self.topic}", chinese)


Knowhow = Rule | Case | Expertise
FORMS: dict[str, type[Knowhow]] = {form.kind: form for form in (Rule, Case, Expertise)}


def _checked(name: str, text: str, longest: int = LONGEST_TEXT, *, may_be_empty: bool = False) -> str:
    least = 0 if may_be_empty else 1
    if not least <= len(text := storable(text).strip()) <= longest:
        raise InvalidInput(
            name, gettext("Expected %(least)d to %(most)s characters.") % {"least": least, "most": f"{longest:,}"}
        )
    return text


def _checked_condition(condition: dict[str, list[str]]) -> dict[str, list[str]]:
    if len(condition) > MOST_FACTS or not all(0 < len(values) <= MOST_VALUES for values in condition.values()):
        raise InvalidInput(
            "condition",
            gettext("A condition has up to %(facts)d facts, with 1 to %(values)d values each.")
            % {"facts": MOST_FACTS, "values": MOST_VALUES},
        )
    if len({canonical(name.strip()) for name in condition}) < len(condition):
        raise InvalidInput(
            "condition", gettext("Name each fact once, with all its values. Case does not tell two apart.")
        )
    return {
        _checked("condition", name, LONGEST_NAME): [
            *dict.fromkeys(_checked("condition", value, LONGEST_NAME) for value in values)
        ]
        for name, values in condition.items()
    }


def _check_length(name: str, text: str) -> None:
    if len(text) > LONGEST_TEXT:
        raise InvalidInput(
            name,
            gettext("Together the fields make %(length)s characters, and a card holds %(most)s.")
            % {"length": f"{len(text):,}", "most": f"{LONGEST_TEXT:,}"},
        )


def _with_full_stop(sentence: str, chinese: bool) -> str:
    return (
        sentence if sentence.rstrip("\"'”’)）").endswith(tuple(".!?。！？…")) else sentence + ("。" if chinese else ".")
    )


# --- Writing the workspace's cards

KNOWS = "knows"


def write_knowledge(
    *,
    workspace: Workspace,
    content: Knowhow | str,
    actor: str,
    kind: str = "",
    agent_id: str = "",
    pinned: bool = False,
    metadata: dict[str, Any] | None = None,
) -> Card:
    """Store a rule, case or expert, or plain text of any other `kind`, as a card of the workspace.

    A repeat returns the first card. A text or a rule that clashes with a current one opens a conflict, and replaces
    nothing. The caller checks that a reviewer writes. Pin, archive and restore the card through `editing`, which also
    corrects a plain one's text.
    """
    if not isinstance(content, str):
        content = _guarded(content, workspace)
        text, kind, details = content.text, content.kind, asdict(content)
    elif kind in FORMS:
        raise InvalidInput("kind", "A rule, a case or an expert is written as knowledge, by its fields.")
    else:
        text, kind, details = in_the_clear(editing.checked_text(content), workspace), kind or CardKind.PROFILE, {}
    now, embeddings = timezone.localtime(timezone=workspace.zone), Embeddings(workspace.pk, None)
    statement = Statement(
        claim=Claim(text),
        kind=kind,
        at=now,
        said_on=now.date(),
        origin=Card.Origin.PERSON,
        firmness=1.0,
        domains=domains_of(text, embeddings),
        details=details,
        agent_id=agent_id,
        metadata=in_the_clear(metadata or {}, workspace),
    )
    with transaction.atomic():
        lock_owner(workspace.pk, None)
        if not (card := _written_before(workspace, statement)):
            card = cards.create_card(statement=statement, entity=None, embeddings=embeddings, actor=actor)
            if isinstance(content, Expertise):
                _link(card, content)
            review_clashes(card, embeddings, actor)
            card.memory.refresh_from_db()
        if pinned:
            editing.pin(memory=card.memory, pinned=True, actor=actor)
    return card


def knowhow_of(card: Card) -> Knowhow | None:
    """Return a card's fields as a rule, case or expert, or None for plain text."""
    return FORMS[card.memory.kind](**card.details) if card.memory.kind in FORMS else None


@transaction.atomic
def revise_knowledge(*, memory: Memory, content: Knowhow, actor: str, reason: str = "") -> None:
    """Give a rule, case or expert new fields, and the text that follows from them."""
    lock_owner(memory.workspace_id, None)
    memory.refresh_from_db()
    if memory.end_user_id or memory.kind != content.kind:
        raise InvalidInput("kind", "Knowledge keeps its kind. Archive it, and write the other.")
    content, reason = _guarded(content, memory.workspace), guarded_reason(reason, memory.workspace)
    card = Card.objects.get(pk=memory.pk)
    card.memory = memory
    before = knowhow_of(card)
    if (before, memory.text) == (content, content.text):
        return
    embeddings, reason = Embeddings(memory.workspace_id, None), reason or "revised"
    if isinstance(before, Rule) and isinstance(content, Rule) and before.priority != content.priority:
        # A revision keeps the text, which holds every field but this one.
        reason = f"priority {before.priority} → {content.priority}: {reason}"[:LONGEST_REASON]
    memory.text, card.details, card.domains = content.text, asdict(content), domains_of(content.text, embeddings)
    card.save(update_fields=["details", "domains"])
    if isinstance(content, Expertise):
        _link(card, content)
    passages = cards.passages_of(card, embeddings)
    revise_memory(memory=memory, actor=actor, reason=reason, passages=passages, text=content.text)
    if before is None or before.text != content.text:  # a new priority must not reopen what a reviewer has settled
        review_clashes(card, embeddings, actor)
        memory.refresh_from_db()


def _guarded(content: Knowhow, workspace: Workspace) -> Knowhow:
    return type(content)(**in_the_clear(asdict(content), workspace))


def _written_before(workspace: Workspace, statement: Statement) -> Card | None:
    same = current_cards(workspace=workspace, end_user_id=None).filter(
        details=statement.details,
        memory__text=statement.claim.text,
        memory__kind=statement.kind,
        memory__agent_id=statement.agent_id,
        memory__metadata=statement.metadata,
    )
    return same.first()


def _link(card: Card, expertise: Expertise) -> None:
    world = World(card.memory.workspace_id, None)
    person, topic = world.named(expertise.person, Entity.Type.PERSON), world.named(expertise.topic, Entity.Type.TOPIC)
    card.entity, card.attribute, card.value = person, KNOWS, expertise.topic
    card.save(update_fields=["entity", "attribute", "value"])
    card.relations.all().delete()
    Relation.objects.create(source=person, type=KNOWS, target=topic, card=card, implied=False)


# --- Several edits of one memory


def patch(
    *,
    memory: Memory,
    actor: str,
    reason: str = "",
    version: int | None = None,
    text: str | None = None,
    details: dict[str, Any] | None = None,
    metadata: dict[str, Any] | None = None,
    pinned: bool | None = None,
    state: str | None = None,
) -> None:
    """Make several edits of one memory in one transaction.

    With `version`, refuse if the memory has changed since. What is None stays as it is. `details` are some of the
    fields of a rule, case or expert.
    """
    with ruling():
        lock_owner(memory.workspace_id, memory.end_user_id)
        memory.refresh_from_db()
        if version not in (None, memory.version):
            raise AlreadyDecided(f"This memory is at version {memory.version}, not {version}. Read it again.")
        if text not in (None, memory.text) and memory.kind in FORMS:
            raise InvalidInput("text", "This text is worded from the fields of a rule, case or expert. Change those.")
        # Archived first and restored last, so that no wording which is on its way out opens a conflict.
        if state == State.ARCHIVED:
            editing.archive(memory=memory, actor=actor, reason=reason)
        if text is not None:
            editing.correct(memory=memory, text=text, actor=actor, reason=reason)
        if details and (content := knowhow_of(memory.card)):
            revise_knowledge(memory=memory, content=replace(content, **details), actor=actor, reason=reason)
        if metadata is not None:
            editing.set_metadata(memory=memory, metadata=metadata, actor=actor)
        if pinned is not None:
            editing.pin(memory=memory, pinned=pinned, actor=actor, reason=reason)
        if state == State.ACTIVE:
            editing.restore(memory=memory, actor=actor, reason=reason)
    memory.refresh_from_db()
