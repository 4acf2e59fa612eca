"""Deleting a memory: its statement goes from every text of its owner's, so that nothing can extract it again."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext

from layers.consolidation.closing import summarise_again
from layers.core.embeddings import Embeddings
from layers.core.errors import InvalidInput
from layers.core.jobs.queue import interrupt
from layers.core.models import Layer, Memory, ReviewItem, Revision, Trace
from layers.core.models.owners import owned_by
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import correct_episode
from layers.episodic.models import Kind as EpisodeKind
from layers.evaluation.models import GoldenQuestion
from layers.language.llm.grounding import support
from layers.language.terms import terms
from layers.lifecycle.removing import WORDLESS, remove_memories
from layers.lifecycle.runs import remove_runs
from layers.lifecycle.statements import Statement, statement_of
from layers.procedural.models import Run
from layers.working.models import Conversation, Message, Source
from layers.working.summaries import STAGE_TURNS

CHUNK = 2000


@transaction.atomic
def delete_memory(*, memory: Memory, actor: str) -> dict[str, int]:
    """Return how many of each kind of thing were removed or cut. The rest of a message, and its other cards, stay."""
    if memory.layer == Layer.PROCEDURAL:
        raise InvalidInput("layer", gettext("A skill is not deleted: retire it, and no agent is given it again."))
    if memory.subject_id:
        interrupt(memory.workspace_id, memory.subject_id)
    if Run.objects.filter(subject=memory.subject_id).exists():  # skills may have to be counted again
        lock_owner(memory.workspace_id, None)
    lock_owner(memory.workspace_id, memory.subject_id)
    if not (found := Memory.objects.filter(pk=memory.pk).first()):
        return {}
    deletion = _Deletion(found, statement_of(found), actor)
    if found.subject_id:
        deletion.cut_everywhere(found.subject_id)
    removed = remove_memories(
        found.workspace_id, found.subject_id, deletion.doomed, actor=actor, action="memory.delete"
    )
    return dict(+(deletion.counts + Counter(memories=removed)))


@dataclass
class _Deletion:
    memory: Memory
    statement: Statement
    actor: str
    doomed: set[UUID] = field(init=False)
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.doomed = set(self.statement.memories)

    def cut_everywhere(self, subject_id: int) -> None:
        changed = self._cut_messages(subject_id)
        self._cut_memories(subject_id)
        self._drop_what_was_made_from(changed)
        self._cut_queries(subject_id)
        self._cut_runs(subject_id)
        self._cut_notes(subject_id)

    def _cut_messages(self, subject_id: int) -> list[Message]:
        changed = []
        for message in Message.objects.filter(conversation__subject=subject_id).defer("gist").iterator(CHUNK):
            before = message.text, message.tool_calls, message.metadata
            message.text = self.statement.cut(message.text, message.pk)
            message.tool_calls = [self._cut_call(call, message) for call in message.tool_calls]
            message.metadata = self.statement.elsewhere.cut_within(message.metadata)
            if (message.text, message.tool_calls, message.metadata) == before:
                continue
            if message.text or message.tool_calls:
                message.save(update_fields=["text", "tool_calls", "metadata"])
            else:
                Message.objects.filter(pk=message.pk).update(**WORDLESS, outcome=Message.Outcome.DELETED)
            changed.append(message)
        self.counts["messages"] = len(changed)
        return changed

    def _cut_call(self, call: dict[str, dict[str, str]], message: Message) -> dict[str, dict[str, str]]:
        """Arguments must stay JSON, so those that hold the statement go whole."""
        arguments = call["function"]["arguments"]
        is_the_memory = self.memory.kind == EpisodeKind.ACTION and message.pk in self.statement.sources
        is_the_memory = is_the_memory and support(self.memory.text, f"{call['function']['name']} {arguments}") > 0.8
        if is_the_memory or self.statement.cut(arguments, message.pk) != arguments:
            return call | {"function": call["function"] | {"arguments": "{}"}}
        return call

    def _cut_memories(self, subject_id: int) -> None:
        """An episode keeps its other sentences. A card or a summary that has the statement goes."""
        made_from = defaultdict(list)
        near = self.statement.sources | self.statement.replies
        for pk, message in Source.objects.filter(message__in=near, memory__layer=Layer.EPISODIC).values_list(
            "memory", "message"
        ):
            made_from[pk].append(message)
        revisions = Revision.objects.filter(memory__subject=subject_id).exclude(memory__in=self.doomed)
        holding = {
            pk
            for pk, text in revisions.values_list("memory", "text").iterator(CHUNK)
            if self.statement.cut(text, *made_from.get(pk, ())) != text
        }
        embeddings = Embeddings(self.memory.workspace_id, subject_id)
        for memory in Memory.objects.filter(pk__in=holding):
            left = self.statement.cut(memory.text, *made_from[memory.pk])
            is_whole = memory.layer == Layer.SEMANTIC or memory.kind == EpisodeKind.SUMMARY
            if left != memory.text and (is_whole or not left):
                self.doomed.add(memory.pk)
                continue
            for revision in memory.revisions.all():
                revision.text = self.statement.cut(revision.text, *made_from[memory.pk])
                revision.save(update_fields=["text"])
            if left != memory.text:
                correct_episode(memory=memory, text=left, embeddings=embeddings, actor=self.actor, reason="cut")
                self.counts["episodes_cut"] += 1

    def _drop_what_was_made_from(self, messages: list[Message]) -> None:
        """A digest may quote the turn before it, and a stage's summary any of its turns."""
        for message in messages:
            first = message.position // STAGE_TURNS * STAGE_TURNS
            near = Message.objects.filter(conversation=message.conversation_id)
            near.filter(position__range=(first, first + STAGE_TURNS)).update(gist=None)
        summarised = Conversation.objects.filter(pk__in={one.conversation_id for one in messages}).exclude(summary=None)
        for conversation in summarised.select_related("subject"):
            self.doomed |= {conversation.summary_id} if conversation.summary_id else set()
            summarise_again(conversation)
        proposed = ReviewItem.objects.filter(memory__sources__message__in=messages, proposal__isnull=False)
        ReviewItem.objects.filter(pk__in=proposed.values("pk")).delete()

    def _cut_queries(self, subject_id: int) -> None:
        """A trace holds no memory's text, but its query may have said or asked the same."""
        words = {term for gist in self.statement.gists for term in gist}
        traces = Trace.objects.filter(subject=subject_id).only("query", "rewritten_query", "reading")
        for trace in traces.iterator(CHUNK):
            before = trace.query, trace.rewritten_query, dict(trace.reading)
            trace.query, trace.rewritten_query = (self._cut_loosely(text) for text in before[:2])
            for key in trace.reading.keys() & {"entities", "widened_by"}:
                is_cut = (trace.query, trace.rewritten_query) != before[:2]
                trace.reading[key] = [one for one in trace.reading[key] if not is_cut and words.isdisjoint(terms(one))]
            if (trace.query, trace.rewritten_query, trace.reading) != before:
                trace.save(update_fields=["query", "rewritten_query", "reading"])
                self.counts["traces"] += 1
        for question in GoldenQuestion.objects.filter(subject=subject_id):
            if self._cut_loosely(question.query) != question.query or self.statement.elsewhere.are_in(
                str(question.asked)
            ):
                question.delete()
                self.counts["golden_questions"] += 1

    def _cut_runs(self, subject_id: int) -> None:
        runs = Run.objects.filter(subject=subject_id)
        holding = [run.pk for run in runs.only("task", "calls") if self._is_in([run.task, run.calls])]
        doomed = runs.filter(Q(pk__in=holding) | Q(episode=self.memory))
        self.doomed |= set(doomed.exclude(episode=None).values_list("episode", flat=True))
        self.counts["runs"] = remove_runs(self.memory.workspace, doomed, actor=self.actor)

    def _cut_notes(self, subject_id: int) -> None:
        for conversation in Conversation.objects.filter(subject=subject_id).exclude(scratchpad={}):
            if self._is_in(conversation.scratchpad):
                conversation.scratchpad = self.statement.elsewhere.cut_within(conversation.scratchpad)
                conversation.save(update_fields=["scratchpad"])
        items = ReviewItem.objects.filter(owned_by(self.memory.workspace_id, subject_id))
        for item in items.exclude(note="", reason=""):
            item.note, item.reason = self._cut_loosely(item.note), self._cut_loosely(item.reason)
            item.save(update_fields=["note", "reason"])
        for memory in Memory.objects.filter(subject=subject_id).exclude(metadata={}).only("metadata").iterator(CHUNK):
            if self._is_in(memory.metadata):
                memory.metadata = self.statement.elsewhere.cut_within(memory.metadata)
                memory.save(update_fields=["metadata"])

    def _is_in(self, value: object) -> bool:
        return bool(self.statement.elsewhere.cut_within(value) != value)

    def _cut_loosely(self, text: str) -> str:
        """For texts that are no memory, where cutting too much loses nothing."""
        return self.statement.cut_paraphrases(self.statement.cut(text))
