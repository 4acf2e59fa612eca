"""Removing memories, and cutting their statement out of every text of a user's. Call these under their lock."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import F, Model, Q, QuerySet

from layers.core import audit
from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, Layer, Memory, ReviewItem, Revision, Trace, Workspace
from layers.core.models.memories import ITEM_KIND
from layers.core.models.owners import owned_by
from layers.core.policy import policy_of
from layers.episodic.episodes import correct_episode
from layers.episodic.models import EpisodeKind
from layers.episodic.summaries import summarise_again
from layers.language.grounding import support
from layers.language.restatements import cut_within, unescaped
from layers.language.terms import terms
from layers.language.text import storable
from layers.procedural import drafting, topics
from layers.procedural.models import Run, Skill, Topic
from layers.procedural.proposing import mine_topic
from layers.procedural.skills import CENTRE
from layers.semantic import bookkeeping, editing
from layers.semantic.footprint_finder import REPLY_MESSAGES, RESULT
from layers.semantic.footprints import CHUNK, Footprint, Place, places_of
from layers.semantic.models import Card, CardKind, Entity, Evidence
from layers.working.digests import drop_digests
from layers.working.models import Conversation, Message
from services.evaluation.models import GoldenQuestion
from services.llm.models import Advice, Proposal
from services.store.items import cut_items

# --- Removing memories and runs

# What is left of a message whose words have gone.
WORDLESS: dict[str, Any] = {
    "text": "",
    "attachments": [],
    "tool_calls": [],
    "metadata": {},
    "served": None,
    "gist": None,
    "error": "",
}


def remove_memories(
    workspace_id: int, end_user_id: int | None, ids: Collection[UUID], *, actor: str, action: str
) -> int:
    """Delete memories' rows, with whatever was written from them, and return how many went.

    Call it under their owner's lock. A card that disputed one of them is no longer disputed.
    """
    own = Memory.objects.filter(owned_by(workspace_id, end_user_id))
    names = list(map(str, ids))
    written_from = Q(kind=CardKind.PORTRAIT, card__details__cards__has_any_keys=names)
    # Locked, in the order in which a recall locks them, so that none gets a use counted while it goes.
    locked = own.select_for_update(of=["self"]).order_by("pk")
    doomed = list(locked.filter(Q(pk__in=ids) | written_from).only("workspace"))
    if not doomed:
        return 0
    pairs = bookkeeping.unsettled_conflicts([memory.pk for memory in doomed]).values_list("memory", "other")
    rivals = {pk for pair in pairs for pk in pair}
    audit.record(
        workspace_id=workspace_id, actor=actor, action=action, target=doomed[0], ids=[str(one.pk) for one in doomed]
    )
    Evidence.objects.filter(episode__in=doomed).update(episode=None)
    ReviewItem.objects.filter(owned_by(workspace_id, end_user_id), proposal__sources__has_any_keys=names).delete()
    own.filter(pk__in=[memory.pk for memory in doomed]).delete()
    Entity.objects.filter(owned_by(workspace_id, end_user_id), cards=None, outgoing=None, incoming=None).delete()
    bookkeeping.refresh(list(Card.objects.filter(pk__in=rivals).select_related("memory")), actor=actor)
    return len(doomed)


def remove_runs(workspace: Workspace, runs: QuerySet[Run], *, actor: str) -> int:
    """Delete runs, take them out of what was learned from them, and return how many went.

    Call it under the workspace's lock. A skill that a person has judged stays as they saw it, with new counts. Mining
    words its own again.
    """
    touched = list(Topic.objects.filter(pk__in=runs.values("topic")))
    removed = runs.only("pk").delete()[1].get(Run._meta.label, 0)
    for topic in touched:
        own = topic.skills.filter(curated=False)
        own.update(drafted_from=0)
        mine_topic(topic, policy_of(workspace).skills, actor=actor)
        Memory.objects.filter(skill__in=own.filter(state=Skill.State.RETIRED)).delete()
        Revision.objects.filter(memory__skill__in=own).exclude(version=F("memory__version")).delete()
        for skill in topic.skills.all():
            if (centre := drafting.centre_on(topic, skill.routes)) is not None:
                skill.memory.passages.filter(digest=CENTRE).update(vector=centre)
        topics.centre_again(topic)
    return removed


# --- Cutting a statement out of messages and memories

# The share of an episode's terms that a tool call must have for the episode to be that call, or a piece of it.
SAME_CALL = 0.8
# How far after a message "she" or a bare answer may lean on it.
LEANING_MESSAGES = 2
REASON = "cut"
_WORDS = ["text", "tool_calls", "attachments", "metadata"]

Call = dict[str, Any]


@dataclass(frozen=True)
class Cut:
    """A message or a memory, with its text before and after a statement was cut out."""

    row: Message | Memory
    before: str
    after: str


@dataclass
class Redaction:
    """The cutting of one memory's statement out of a user's messages, items and memories, and what came of it."""

    memory: Memory
    statement: Footprint
    actor: str
    doomed: set[UUID] = field(default_factory=set)
    """The memories of which nothing is left. They are for the caller to remove."""
    counts: Counter[str] = field(default_factory=Counter)
    cuts: list[Cut] = field(default_factory=list)
    holding: set[UUID] = field(default_factory=set)
    """The other memories that had the statement in some version."""
    _touched: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The conversation and position of each message that said it or was cut."""
    _headings: dict[UUID, str] = field(default_factory=dict)
    """For each result of a call whose arguments have gone, and each text of an image or a clip."""

    def cut_all(self, end_user: EndUser) -> None:
        """Make every cut. Call it under the user's lock."""
        self.doomed |= self.statement.memories
        self._cut_messages(end_user)
        self._drop_digests_and_summaries()
        for memory, before in cut_items(end_user, self.statement.cut, actor=self.actor, reason=REASON):
            self.cuts.append(Cut(memory, before, memory.text))
            self.counts["items_cut"] += 1
        self._cut_memories(end_user)

    def episodes_near(self) -> list[Memory]:
        """Return the episodes of the messages that were cut and of the next few, which may read otherwise now."""
        near = Q(pk__in=[])
        for conversation, position in self._touched.values():
            near |= Q(conversation=conversation, position__range=(position, position + LEANING_MESSAGES))
        return list(Memory.objects.filter(layer=Layer.EPISODIC, sources__message__in=Message.objects.filter(near)))

    def _cut_messages(self, end_user: EndUser) -> None:
        messages = Message.objects.filter(conversation__end_user=end_user).select_related("conversation").defer("gist")
        for message in messages.order_by("at", "pk").iterator(CHUNK):
            before, shown = [getattr(message, name) for name in _WORDS], _shown(message)
            message.text = self.statement.cut(message.text, Place.of(message))
            message.tool_calls = [self._cut_call(call, message) for call in message.tool_calls]
            message.attachments = cut_within(message.attachments, self.statement.elsewhere.cut)
            message.metadata = cut_within(message.metadata, self.statement.elsewhere.cut)
            is_cut = [getattr(message, name) for name in _WORDS] != before
            if is_cut or message.pk in self.statement.sources:
                self._touched[message.pk] = message.conversation_id, message.position
            if not is_cut:
                continue
            if message.text or message.tool_calls or not before[0]:
                message.save(update_fields=_WORDS)
            else:
                Message.objects.filter(pk=message.pk).update(**WORDLESS, outcome=Message.Outcome.DELETED)
            self.cuts.append(Cut(message, shown, _shown(message)))
            self.counts["messages"] += 1

    def _cut_call(self, call: Call, message: Message) -> Call:
        """Empty a tool call's arguments if they hold the statement, and doom the episodes that quote them.

        Arguments must stay JSON, so they go whole.
        """
        arguments, described = call["function"]["arguments"], _described(call)
        is_the_memory = self.memory.kind == EpisodeKind.ACTION and message.pk in self.statement.sources
        is_the_memory = is_the_memory and support(self.memory.text, described) > SAME_CALL
        if not is_the_memory and self.statement.cut(arguments, Place.of(message)) == arguments:
            return call
        actions = Memory.objects.filter(sources__message=message, kind=EpisodeKind.ACTION)
        self.doomed |= {one.pk for one in actions if support(one.text, described) > SAME_CALL}
        if call["id"]:
            results = Message.objects.filter(
                conversation=message.conversation_id,
                position__range=(message.position, message.position + REPLY_MESSAGES + len(message.tool_calls)),
                tool_call_id=call["id"],
            )
            observed = Memory.objects.filter(sources__message__in=results, kind=EpisodeKind.OBSERVATION)
            self._headings |= dict.fromkeys(observed.values_list("pk", flat=True), f"{call['function']['name']}()")
        return call | {"function": call["function"] | {"arguments": "{}"}}

    def _drop_digests_and_summaries(self) -> None:
        """Drop the digests, summaries and proposals that were written from the messages that were cut."""
        drop_digests(self._touched.values())
        conversations = {conversation for conversation, _ in self._touched.values()}
        summarised = Conversation.objects.filter(pk__in=conversations).exclude(summary=None)
        for one in summarised.select_related("end_user"):
            self.doomed |= {one.summary_id} if one.summary_id else set()
            summarise_again(one)
        proposed = ReviewItem.objects.filter(memory__sources__message__in=self._touched, proposal__isnull=False)
        ReviewItem.objects.filter(pk__in=proposed.values("pk")).delete()

    def _cut_memories(self, end_user: EndUser) -> None:
        """Cut every memory that has the statement in any version.

        An episode or a card keeps what else it says. A summary or a short profile that has the statement goes.
        """
        places = places_of(Memory.objects.filter(end_user=end_user))
        for pk, text in Memory.objects.filter(end_user=end_user, extract__isnull=False).values_list("pk", "text"):
            self._headings[pk] = text.partition(RESULT)[0]

        def cut(pk: UUID, text: str) -> str:
            _, arrow, result = text.partition(RESULT)
            if pk in self._headings and arrow:
                left = self.statement.cut(result, places.get(pk))
                return left and f"{self._headings[pk]}{RESULT}{left}"
            return self.statement.cut(text, places.get(pk))

        revisions = Revision.objects.filter(memory__end_user=end_user)
        revisions = revisions.exclude(memory__in=self.doomed | self.statement.namesakes)
        self.holding = {
            pk for pk, text in revisions.values_list("memory", "text").iterator(CHUNK) if cut(pk, text) != text
        }
        for memory in Memory.objects.filter(pk__in=self.holding):
            self._cut_memory(memory, partial(cut, memory.pk))

    def _cut_memory(self, memory: Memory, cut: Callable[[str], str]) -> None:
        before = memory.text
        left = before if memory.kind == ITEM_KIND else cut(before)  # an item's text has followed its value
        if left != before and (memory.kind in (EpisodeKind.SUMMARY, CardKind.PORTRAIT) or not terms(left)):
            self.doomed.add(memory.pk)
            return
        for revision in memory.revisions.all():
            revision.text, revision.served = cut(revision.text), revision.served and cut(revision.served)
            revision.save(update_fields=["text", "served"])
        if left == before:
            return
        if memory.layer == Layer.SEMANTIC:
            editing.correct(memory=memory, text=left, actor=self.actor, reason=REASON)
            self.cuts.append(Cut(memory, before, left))
            self.counts["cards_cut"] += 1
        else:
            embeddings = Embeddings(memory.workspace_id, memory.end_user_id)
            correct_episode(memory=memory, text=left, embeddings=embeddings, actor=self.actor, reason=REASON)
            self.counts["episodes_cut"] += 1


def _described(call: Call) -> str:
    return f"{call['function']['name']}({storable(unescaped(call['function']['arguments']))})"


def _shown(message: Message) -> str:
    return "\n".join(filter(None, [message.text, *map(_described, message.tool_calls)]))


# --- Cutting it out of traces, runs, golden questions and notes


def cut_echoes(end_user: EndUser, statement: Footprint, doomed: Collection[UUID]) -> Counter[str]:
    """Cut a statement out of a user's texts that are neither messages nor memories. Count the traces and questions."""
    _cut_notes(end_user, statement)
    return Counter(
        traces=_cut_traces(end_user, statement), golden_questions=_drop_questions(end_user, statement, doomed)
    )


def remove_runs_holding(memory: Memory, statement: Footprint, *, actor: str) -> tuple[int, set[UUID]]:
    """Delete the user's runs that hold a statement. Return how many went, and their episodes."""
    runs = Run.objects.filter(end_user=memory.end_user_id)
    texts = runs.values_list("pk", "task", "calls", "turns", "metadata").iterator(CHUNK)
    holding = [pk for pk, *held in texts if cut_within(held, statement.elsewhere.cut) != held]
    doomed = runs.filter(Q(pk__in=holding) | Q(episode=memory))
    episodes = set(doomed.exclude(episode=None).values_list("episode", flat=True))
    return remove_runs(memory.workspace, doomed, actor=actor), episodes


def _cut_traces(end_user: EndUser, statement: Footprint) -> int:
    """Cut a statement out of traces' queries, which may have said or asked the same. A trace holds no memory's text."""
    words, count = frozenset[str]().union(*statement.gists), 0
    fields = ["query", "rewritten_query", "reading"]
    for trace in Trace.objects.filter(end_user=end_user).only("end_user", "sensitivity", *fields).iterator(CHUNK):
        before = trace.query, trace.rewritten_query, dict(trace.reading)
        trace.query, trace.rewritten_query = map(statement.cut_loosely, before[:2])
        is_cut = (trace.query, trace.rewritten_query) != before[:2]
        for key in trace.reading.keys() & {"entities", "widened_by"}:
            # A widening term is a stem already, and a stem's stem may differ.
            trace.reading[key] = [
                one for one in trace.reading[key] if not is_cut and words.isdisjoint([one, *terms(one)])
            ]
        if (trace.query, trace.rewritten_query, trace.reading) != before:
            trace.save(update_fields=fields)
            count += 1
    return count


def _drop_questions(end_user: EndUser, statement: Footprint, doomed: Collection[UUID]) -> int:
    """Delete the golden questions that quote a statement, and those that both name it and expect it."""
    own = GoldenQuestion.objects.filter(end_user=end_user)
    expecting = set(own.filter(Q(expectations__memory__in=doomed) | Q(expectations__message__in=statement.sources)))
    holding = []
    for question in own:
        texts = [question.query, question.asked]
        if cut_within(texts, statement.cut_loosely if question in expecting else statement.cut) != texts:
            holding.append(question.pk)
    own.filter(pk__in=holding).delete()
    return len(holding)


def _cut_notes(end_user: EndUser, statement: Footprint) -> None:
    """Cut a statement out of scratchpads, metadata, and the notes and reasons of reviews and revisions."""
    loosely = statement.cut_loosely
    _rewrite(Conversation.objects.filter(end_user=end_user), scratchpad=partial(cut_within, cut=loosely))
    _rewrite(Memory.objects.filter(end_user=end_user), metadata=partial(cut_within, cut=statement.elsewhere.cut))
    evidence = Evidence.objects.filter(card__memory__end_user=end_user)
    _rewrite(evidence, metadata=partial(cut_within, cut=statement.elsewhere.cut))
    items = ReviewItem.objects.filter(end_user=end_user)
    _rewrite(items, note=loosely, reason=loosely, undo=partial(_cut_reasons, cut=loosely))
    _rewrite(Advice.objects.filter(item__in=items), reason=loosely)
    # A job's reasons are our own words.
    _rewrite(Revision.objects.filter(memory__end_user=end_user).exclude(actor__startswith="job:"), reason=loosely)
    proposals = Proposal.objects.filter(item__in=items).values_list("pk", "text")
    items.filter(pk__in=[pk for pk, text in proposals if loosely(text) != text]).delete()


def _rewrite(rows: QuerySet[Any], **cuts: Callable[[Any], Any]) -> None:
    """Pass the named fields of each row through their functions, and save the rows that change."""
    for pk, *before in rows.values_list("pk", *cuts).iterator(CHUNK):
        after = [value and cut(value) for cut, value in zip(cuts.values(), before, strict=True)]
        if after != before:
            row: Model = rows.get(pk=pk)
            vars(row).update(zip(cuts, after, strict=True))
            row.save(update_fields=list(cuts))


def _cut_reasons(undo: Any, cut: Callable[[str], str]) -> Any:
    """Cut only the reasons in a decision's undo record, since the ids around them must stay as they are."""
    if not isinstance(undo, dict):
        return undo
    return {key: cut(value) if key == "reason" else _cut_reasons(value, cut) for key, value in undo.items()}
