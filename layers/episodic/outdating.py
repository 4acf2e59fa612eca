"""Marking episodes as outdated.

A tool's result tells a state, so a later result of the same call outdates it and the reply that reported it. So does a
result of any call that gives the same thing, such as an order, another status.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q, QuerySet

from layers.core.memories import revise_memory
from layers.core.models import EndUser, Memory, Passage, Sensitivity
from layers.core.passages import term_keys
from layers.core.policy import policy_of
from layers.episodic.message_parts import call_heading
from layers.episodic.models import EpisodeKind
from layers.language.terms import terms
from layers.language.tool_calls import FAILED, arguments_in, error_in, states_in
from layers.working.models import TOOL_ROLES, Message, Role

# How many earlier messages are searched for a result's call.
CALLERS_READ = 8
# Of the results that have the call's words. Encrypted ones have no words to look up, so all of those count.
MOST_COMPARED = 50
# Of the things that one result lists.
MOST_THINGS = 20
REASON = "a later result came"


def set_outdated(episode: Memory, is_outdated: bool, *, actor: str, reason: str) -> None:
    """Mark an episode as outdated or as current. A summary is outdated while any message that it quotes is."""
    revise_memory(memory=episode, actor=actor, reason=reason, outdated=is_outdated)
    summaries = Memory.objects.filter(summary_of__isnull=False, sources__message__produced__memory=episode)
    for summary in summaries.distinct():
        quoted = Memory.objects.filter(sources__message__produced__memory=summary, episode__conversation__isnull=False)
        quotes_outdated = quoted.filter(outdated=True).exists()
        if summary.outdated != quotes_outdated:
            revise_memory(memory=summary, actor=actor, reason=reason, outdated=quotes_outdated)


def call_of(message: Message) -> dict[str, Any] | None:
    """Find the tool call whose result this message is."""
    if message.role not in TOOL_ROLES or not message.tool_call_id:
        return None
    making = Q(tool_calls__contains=[{"id": message.tool_call_id}])
    if message.is_encrypted:  # SQL cannot look into encrypted calls, which only an encrypted result may quote
        making |= Q(sensitivity=Sensitivity.HIGH) & ~Q(tool_calls=[])
    earlier = message.conversation.messages.filter(making, position__lt=message.position).order_by("-position")
    latest = earlier.values_list("tool_calls", flat=True)[:CALLERS_READ]
    return next((call for calls in latest for call in calls if call["id"] == message.tool_call_id), None)


def outdate_by(result: Message, call: dict[str, Any], end_user: EndUser, *, actor: str) -> None:
    """Outdate the results that this one replaces. If it arrives late, it is itself the one that is outdated.

    Call it once the result's episodes are stored.
    """
    _outdate_same_call(result, call, end_user, actor)
    _outdate_same_things(result, call, end_user, actor)


def _outdate_same_call(result: Message, call: dict[str, Any], end_user: EndUser, actor: str) -> None:
    """Of the differing results of one call, outdate all but the latest."""
    heading = call_heading(call)
    words = terms(heading.rpartition(" ")[0] if "…" in heading else heading) or terms(call["function"]["name"])
    others = (one for one in _results_with([words], result, end_user) if one.text != result.text)
    rivals = [one for one in others if (its := call_of(one)) and _meaning_of(its) == _meaning_of(call)]
    states = [one for one in (result, *rivals) if error_in(one.text) in ("", FAILED)]  # a time-out tells no state
    latest = max(((one.at, one.pk) for one in states), default=None)
    for message in (one for one in (result, *rivals) if latest and (one.at, one.pk) < latest):
        _outdate(message, actor)


def _outdate_same_things(result: Message, call: dict[str, Any], end_user: EndUser, actor: str) -> None:
    """Where this result and another give the same thing different states, outdate the earlier."""
    states = states_in(result.text, call["function"]["name"])
    ids = [words for one in list(states)[:MOST_THINGS] if (words := terms(one))]
    for other in _results_with(ids, result, end_user) if ids else ():
        its_call = call_of(other)
        its_states = states_in(other.text, its_call["function"]["name"]) if its_call else {}
        if changed := [one for one, state in its_states.items() if states.get(one, state) != state]:
            _outdate(min(result, other, key=lambda one: (one.at, one.pk)), actor, naming=changed)


def _outdate(result: Message, actor: str, naming: Sequence[str] = ("",)) -> None:
    """Outdate the parts of a result that name one of the ids, and the reply if nothing that it reported is left."""
    for episode in Memory.objects.filter(sources__message=result, kind=EpisodeKind.OBSERVATION, outdated=False):
        if any(one in episode.text for one in naming):
            set_outdated(episode, True, actor=actor, reason=REASON)
    for episode in _reports_of(result):
        set_outdated(episode, True, actor=actor, reason=REASON)


def _results_with(wordings: Sequence[Sequence[str]], result: Message, end_user: EndUser) -> QuerySet[Message]:
    """The user's other current results that have all the words of one of the wordings."""
    has_words = Q(pk__in=[])
    for words in wordings:
        has_words |= Q(terms__contains=term_keys(words, workspace_id=end_user.workspace_id, end_user_id=end_user.pk))
    worded = Passage.objects.filter(has_words, whole=True, end_user=end_user).values("memory")
    current = Memory.objects.filter(end_user=end_user, kind=EpisodeKind.OBSERVATION, outdated=False)
    if not policy_of(end_user.workspace).agents_share_memories:
        current = current.filter(agent_id=result.agent_id)
    episodes = (
        current.filter(pk__in=worded).values("pk").union(current.filter(sensitivity=Sensitivity.HIGH).values("pk"))
    )
    found = Message.objects.filter(produced__memory__in=episodes).exclude(pk=result.pk).distinct()
    return found.select_related("conversation").order_by("-at")[:MOST_COMPARED]


def _meaning_of(call: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return a call's name and parsed arguments, so that spacing and the order of arguments do not count."""
    return call["function"]["name"], arguments_in(call["function"]["arguments"])


def _reports_of(result: Message) -> QuerySet[Memory]:
    """Return the assistant's episodes between a result and the user's next message.

    There are none while another result of that exchange is current.
    """
    messages = Message.objects.filter(conversation=result.conversation_id).order_by("position")
    users = messages.filter(role=Role.USER).values_list("position", flat=True)
    exchange = messages.filter(position__gt=users.filter(position__lt=result.position).last() or 0)
    if (end := users.filter(position__gt=result.position).first()) is not None:
        exchange = exchange.filter(position__lt=end)
    current = Memory.objects.filter(outdated=False, episode__conversation=result.conversation_id)
    if current.filter(sources__message__in=exchange, kind=EpisodeKind.OBSERVATION).exists():
        return Memory.objects.none()
    replies = exchange.filter(role=Role.ASSISTANT, position__gt=result.position)
    return current.filter(sources__message__in=replies, kind=EpisodeKind.CONVERSATION)
