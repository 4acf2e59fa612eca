"""Storing a closed conversation's summary as an episode. Closing it again gives that episode a new version."""

from dataclasses import dataclass

from django.db.models import Q

from layers.core.embeddings import Embeddings
from layers.core.jobs import enqueue
from layers.core.memories import raise_sensitivity, revise_memory, store_memories
from layers.core.models import Layer, Memory, Passage, Sensitivity
from layers.core.models.memories import BY_RULES, VERBATIM
from layers.core.passages import BY_ASSISTANT, Indexing, build_passages
from layers.core.policy import policy_of
from layers.episodic.models import Episode, EpisodeKind
from layers.working.models import Conversation, Role, Source
from layers.working.summaries import Summary, entities_in_play

IMPORTANCE = 0.6
REASON = "summarised"
SUMMARISE_TASK = "summarise_conversations"


@dataclass(frozen=True)
class SummaryDraft:
    """A summary's episode and passages, not yet saved, and the messages that it draws on."""

    episode: Episode
    passages: list[Passage]
    message_ids: list[int]


def draft_summary(conversation: Conversation, summary: Summary, embeddings: Embeddings) -> SummaryDraft | None:
    """Build the episode for a conversation's summary. Nothing is written.

    Return None if nothing but small talk was said, if several agents spoke whom the policy keeps apart, or if the
    stored summary is the same or has been corrected by a person.
    """
    agents = set(conversation.messages.order_by().values_list("agent_id", flat=True).distinct()) - {""}
    if not summary.text or (len(agents) > 1 and not policy_of(conversation.end_user.workspace).agents_share_memories):
        return None
    last = conversation.messages.latest("position")
    memory = conversation.summary or Memory(
        workspace_id=conversation.end_user.workspace_id,
        end_user=conversation.end_user,
        layer=Layer.EPISODIC,
        kind=EpisodeKind.SUMMARY,
        extractor=BY_RULES,
        speaker="summary",
        importance=IMPORTANCE,
        confidence=0.8,
        at=last.at,
        said_on=last.said_on,
        agent_id=agents.pop() if len(agents) == 1 else "",
        metadata=last.metadata,
    )
    is_known = conversation.summary and summary.text in (memory.text, _last_extract(memory))
    if is_known or memory.extractor == VERBATIM:  # a person's correction stays
        return None
    memory.reword(summary.text)
    if _may_quote_encrypted(conversation):
        memory.sensitivity = Sensitivity.HIGH
    entities = entities_in_play(summary.messages)
    episode = Episode(memory=memory, role=Role.ASSISTANT, entities=entities, emotion=Episode.Emotion.NEUTRAL)
    passages = _passages(memory, entities, embeddings)
    return SummaryDraft(
        episode.discreet(), passages, [*{one.message.pk for one in summary.points} | {one.pk for one in summary.others}]
    )


def store_summary(conversation: Conversation, draft: SummaryDraft, *, actor: str) -> None:
    """Save a summary as a new episode, or as the next version of the old one. Call it under the user's lock."""
    memory, text = draft.episode.memory, draft.episode.memory.text
    if conversation.summary_id:
        level = memory.sensitivity
        memory.refresh_from_db()
        raise_sensitivity(memory, level)
        memory.reword(text)
        revise_memory(
            memory=memory,
            actor=actor,
            reason=REASON,
            passages=draft.passages,
            text=text,
            extractor=BY_RULES,
            outdated=False,
        )
        memory.sources.all().delete()
    else:
        store_memories(memories=[memory], passages=draft.passages, actor=actor, reason=REASON)
        Conversation.objects.filter(pk=conversation.pk).update(summary=memory)
    draft.episode.save()
    Source.objects.bulk_create(Source(memory=memory, message_id=pk) for pk in draft.message_ids)


def reword_summary(memory: Memory, text: str, *, extractor: str, actor: str, reason: str) -> None:
    """Give a stored summary a new text, as a new version. Call it under the user's lock."""
    memory.reword(text)
    passages = _passages(memory, memory.episode.entities, Embeddings(memory.workspace_id, memory.end_user_id))
    revise_memory(memory=memory, actor=actor, reason=reason, passages=passages, text=text, extractor=extractor)


def summarise_again(conversation: Conversation) -> None:
    """Queue a closed conversation to be summarised anew, after its messages have changed."""
    if Conversation.objects.filter(pk=conversation.pk, closed_at__isnull=False).update(summary_due=True):
        enqueue(workspace_id=conversation.end_user.workspace_id, end_user=conversation.end_user, task=SUMMARISE_TASK)


def _may_quote_encrypted(conversation: Conversation) -> bool:
    """Whether any of its messages is encrypted, or any memory that was drawn from one."""
    encrypted = Q(sensitivity=Sensitivity.HIGH) | Q(produced__memory__sensitivity=Sensitivity.HIGH)
    return conversation.messages.filter(encrypted).exists()


def _last_extract(memory: Memory) -> str:
    """Return the latest text that the rules, and not an LLM or a person, wrote for this summary."""
    return memory.revisions.filter(extractor=BY_RULES).order_by("version").values_list("text", flat=True).last() or ""


def _passages(memory: Memory, entities: list[str], embeddings: Embeddings) -> list[Passage]:
    # Ranked like the assistant's words, so that it does not stand in front of the messages that it quotes.
    return build_passages([(memory, Indexing(entities=entities, traits=BY_ASSISTANT))], embeddings)
