"""`/context`: a system prompt, a conversation, long-term memory and a query, as messages within one budget."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any
from uuid import UUID

from django.db.models import Case, OuterRef, Subquery, When

from layers.core import inference
from layers.core.errors import InvalidInput
from layers.core.models import Layer, Revision, State, Trace
from layers.core.models.encryption import highest
from layers.core.models.memories import BY_LLM
from layers.core.policy import policy_of
from layers.core.sql import lookups
from layers.core.workspaces import ensure_end_user
from layers.episodic.models import EpisodeKind
from layers.language.lexicon import plain
from layers.semantic.models import Card, CardKind
from layers.working import digests, scratchpads
from layers.working.digests import DigestedMessage, Noted, Point, PointKind, digested_messages, marked, spoken
from layers.working.models import OFF_RECORD, PROMPT_ROLES, Conversation, Message, Role, Source
from layers.working.window import MESSAGE_TOKENS, Chat, MessageFate, Window, Zone, defused, messages_of, tokens_of
from services.recall import traces
from services.recall.pipeline import Recalled, run_recall
from services.recall.request import LONGEST_QUERY, Ask, Stopwatch

# For the seams between a message's parts.
SLACK = 8
STAGE = "window"
KINDS: dict[str, PointKind] = {
    CardKind.CONSTRAINT: PointKind.CONSTRAINT,
    CardKind.INSTRUCTION: PointKind.CONSTRAINT,
    CardKind.DECISION: PointKind.DECISION,
}
STILL_TRUE = ("", Card.Ending.PAST, Card.Ending.MERGED, Card.Ending.EXPIRED)


@dataclass(frozen=True)
class Context:
    """The messages to send to the model, their tokens, and the recall within them."""

    recalled: Recalled
    messages: list[Chat]
    tokens: int


def assemble(ask: Ask, *, system: str | None = None, budget_tokens: int | None = None) -> Context:
    """Build the messages for an agent's next call to its model, and store the turn's trace.

    Without `system`, the conversation's latest system prompt is used.
    """
    before = Stopwatch()
    policy, count = policy_of(ask.workspace), inference.count_tokens
    total = policy.budget.total if budget_tokens is None else budget_tokens
    end_user = ensure_end_user(workspace=ask.workspace, user_id=ask.user_id)
    conversation = Conversation.objects.filter(end_user=end_user, external_id=ask.conversation_id).first()
    only_agent = None if policy.agents_share_memories else ask.agent_id
    history = digested_messages(conversation, only_agent=only_agent) if conversation else []
    system = _stored_prompt(conversation, only_agent) if system is None else system
    scratchpad = scratchpads.block_of(conversation) if conversation else ""
    posted, ask = _posted_query(history, ask)
    question = marked(defused(ask.query), posted.digest.left_out if posted else "")
    fixed = {
        Zone.SYSTEM: count(system) + MESSAGE_TOKENS + SLACK,
        Zone.TASK: count(question) + MESSAGE_TOKENS + count(scratchpad),
    }
    if (needed := sum(fixed.values())) > total:
        why = f"The system prompt, the query and the scratchpad need {needed:,} tokens, and the budget is {total:,}."
        raise InvalidInput("budget_tokens", why)

    others = [one for one in history if one is not posted]
    points = standing_points(conversation, history) if conversation else []
    standing = [one for one in points if one.message is not posted]
    window = Window(others, standing, room=total - needed, count=count)
    for_memory = window.keep_essentials(policy.window, total)
    seen = _in_window(conversation, window, posted) if conversation else frozenset()
    steady = min(round(total * policy.window.shares()["memory"]), policy.budget.total)
    before.lap(STAGE)
    with lookups():
        recalled = run_recall(
            replace(ask, in_window=seen, brief=True, steady_budget=steady),
            policy,
            min(for_memory, policy.budget.total),
            Trace.Origin.API,
        )
    after = Stopwatch()
    window.used[Zone.MEMORY] = recalled.trace.tokens
    loaded = Source.objects.filter(memory__in=recalled.trace.loaded, memory__kind=EpisodeKind.CONVERSATION)
    window.use_the_rest(policy.window, set(loaded.values_list("message", flat=True)))

    # What changes with every turn comes last, so that a provider can reuse all that stands before it.
    opening = _paragraphs(system, recalled.brief, window.block())
    messages = [{"role": "system", "content": opening}] * bool(opening)
    messages += _with_query(window, _paragraphs(recalled.context, scratchpad, question), posted)
    tokens = tokens_of(messages, count)
    recalled.trace.window = _window_record(window, posted, fixed, total=total, tokens=tokens)
    after.lap(STAGE)
    recalled.trace.timings[STAGE] = round(before.laps[STAGE] + after.laps[STAGE], 2)
    with lookups():
        traces.save_trace(recalled.trace)
    return Context(recalled, messages, tokens)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def _stored_prompt(conversation: Conversation | None, only_agent: str | None) -> str:
    """Return the latest system prompt that was posted to the conversation."""
    prompts = Message.objects.filter(conversation=conversation, role__in=PROMPT_ROLES).order_by("position")
    prompts = prompts if only_agent is None else prompts.filter(agent_id__in=["", only_agent])
    latest = (prompts.filter(role=role).values_list("text", flat=True).last() for role in PROMPT_ROLES)
    return "\n\n".join(spoken(text) for text in latest if text)


def _posted_query(history: list[DigestedMessage], ask: Ask) -> tuple[DigestedMessage | None, Ask]:
    """Find the message that is the query, if it was posted and is unanswered. A blank query means that message."""
    asked = next((one for one in reversed(history) if one.role == Role.USER), None)
    if asked is None or (history[-1].role == Role.ASSISTANT and not history[-1].call_ids):
        return None, ask
    message = Message.objects.only("text", "served", "sensitivity", "outcome").get(pk=asked.pk)
    text, level = message.text, message.sensitivity
    as_posted = replace(ask, sensitivity=highest(ask.sensitivity, level))
    if not ask.query.strip() and len(text) <= LONGEST_QUERY:
        # What is off the record must still be answered.
        query = text if message.outcome in OFF_RECORD else message.as_served().text
        return asked, replace(as_posted, query=spoken(query))
    if plain(text) == plain(ask.query) or plain(text) == plain(replace(ask, sensitivity=level).guarded().query):
        return asked, as_posted
    return None, ask


def _with_query(window: Window, query: str, posted: DigestedMessage | None) -> list[Chat]:
    """Return the window's messages and the query, which comes last or before the tool calls that it has led to."""
    messages = messages_of(window, inference.count_tokens)
    later = sum(len(one.messages) for one in window.sent if posted and one.message.position > posted.position)
    if query.strip():
        messages.insert(len(messages) - later, {"role": "user", "content": query})
    return messages


def _in_window(conversation: Conversation, window: Window, posted: DigestedMessage | None) -> frozenset[UUID]:
    """Find the memories whose words the model will read anyway. A disputed card still loads, since its mark is news."""
    fates = window.fates()
    whole = {one.pk for one in window.messages if fates[one.position] is MessageFate.WHOLE}
    whole |= {posted.pk} if posted else set()
    noted = {note.message.pk: plain(note.text) for note in window.notes.values()}
    made = Source.objects.filter(message__conversation=conversation, message__in=[*whole, *noted])
    made = made.filter(memory__extract__isnull=True)  # the window has only a mark for an image or a clip
    made = made.exclude(memory__state=State.DISPUTED).exclude(memory__kind=EpisodeKind.SUMMARY)
    rows = made.values_list("memory", "message", "memory__text", "memory__served", "message__served")

    def is_seen(words: str, message: int, as_served: dict[str, Any] | None) -> bool:
        if message not in whole:
            return words in noted[message]
        return as_served is None or words in plain(as_served["text"])  # a correction is not in its message

    return frozenset(pk for pk, message, text, left, served in rows if is_seen(plain(left or text), message, served))


def _window_record(
    window: Window, posted: DigestedMessage | None, fixed: dict[Zone, int], **sizes: int
) -> dict[str, Any]:
    """Describe the window for `Trace.window`: each zone's tokens, and the messages' fates as runs of positions."""
    fates = sorted((window.fates() | ({posted.position: MessageFate.WHOLE} if posted else {})).items())
    runs = [(fate, [position for position, _ in run]) for fate, run in groupby(fates, key=lambda pair: pair[1])]
    return {
        **sizes,
        "zones": {str(zone): window.used[zone] + fixed.get(zone, 0) for zone in Zone},
        "turns": [[positions[0], positions[-1], fate] for fate, positions in runs],
    }


# --- A conversation's points, with what its cards add to them and take away


def standing_points(conversation: Conversation, history: Sequence[DigestedMessage]) -> list[Noted]:
    """List a conversation's points that still hold.

    A card that has been replaced or archived takes its sentence with it, also from another conversation.
    """
    drawn = Source.objects.filter(message__conversation=conversation, memory__layer=Layer.SEMANTIC)
    drawn = drawn.filter(memory__forgotten=None, memory__served__isnull=True)
    current, ended = defaultdict(list), defaultdict(list)
    # A card that an LLM has reworded is known in its message by its first words.
    first = Revision.objects.filter(memory=OuterRef("memory"), version=1).values("text")
    words = Case(When(memory__extractor__startswith=BY_LLM, then=Subquery(first)), default="memory__text")
    for message, text, kind, confidence, ending in drawn.order_by("memory").values_list(
        "message", words, "memory__kind", "memory__confidence", "memory__card__ending"
    ):
        if not ending:
            current[message].append(
                Point(KINDS.get(kind, PointKind.FACT), " ".join(text.split()), max(confidence, 0.6))
            )
        elif ending not in STILL_TRUE:
            ended[message].append(_words(text))
    noted = []
    for digested in history:
        own = [one for one in digested.digest.points if not _is_made_of(one, ended[digested.pk])]
        said = " ".join(_words(one.text) for one in own)
        of_cards = [one for one in current[digested.pk] if _words(one.text) not in said]
        noted += [Noted(digested, one) for one in (*own, *of_cards)]
    return digests.standing(noted)


def _is_made_of(point: Point, cards: Sequence[str]) -> bool:
    """Whether the words of these cards make up most of the point."""
    words = _words(point.text)
    return sum(len(card) for card in cards if card in words) >= 0.7 * len(words)


def _words(text: str) -> str:
    return plain(text).rstrip(".!。 ")
