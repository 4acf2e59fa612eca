"""What a query leans on: the turns before it, or the conversation that it wants to take up again."""

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Right

from layers.core.models import Subject, Trace
from layers.episodic.models import Episode
from layers.language.smalltalk import is_small_talk
from layers.recall.asks import Ask
from layers.recall.query import own_words
from layers.working.models import Conversation, Message, Role

EARLIER_TURNS = 4
TURN_CHARACTERS = 1000


def earlier_turns(subject: Subject, ask: Ask, *, only_agent: str | None) -> list[str]:
    """The conversation's last turns, oldest first; or its last queries, if the agent has posted nothing yet."""
    if not ask.conversation_id:
        return []
    visible = Q() if only_agent is None else Q(agent_id__in=["", only_agent])
    messages = Message.objects.filter(
        visible,
        conversation__subject=subject,
        conversation__external_id=ask.conversation_id,
        role__in=[Role.USER, Role.ASSISTANT],
    )
    texts = messages.order_by("-position").values_list(Right("text", TURN_CHARACTERS), flat=True)
    queries = Trace.objects.filter(
        visible, subject=subject, conversation_id=ask.conversation_id, origin=Trace.Origin.API
    )
    for latest in (texts, queries.order_by("-created_at").values_list("rewritten_query", flat=True)):
        turns = [own_words(text) for text in latest[: 2 * EARLIER_TURNS] if text != ask.query]
        if turns := [turn for turn in turns if turn and not is_small_talk(turn, subject.speakers)]:
            return turns[:EARLIER_TURNS][::-1]
    return []


def conversation_to_resume(subject: Subject, ask: Ask) -> int | None:
    """The latest conversation that left episodes. The current one counts only if more was said in it than the query."""
    episodes = Episode.objects.filter(conversation=OuterRef("pk")).exclude(memory__text=ask.query.strip())
    latest = Conversation.objects.filter(Exists(episodes), subject=subject).order_by("-last_message_at", "-pk")
    return latest.values_list("pk", flat=True).first()
