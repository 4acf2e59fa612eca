"""What a query leans on: the turns before it, or the conversation that it wants to take up again."""

from django.db.models import Case, Q, When
from django.db.models.functions import Right

from layers.core.models import Sensitivity, Subject, Trace
from layers.core.models.sealing import MARK, SealedTextField
from layers.core.sql import fetch
from layers.language.cues import cue, plain
from layers.language.smalltalk import is_small_talk
from layers.recall.asks import Ask
from layers.recall.query import own_words
from layers.recall.scope import Scope
from layers.working.models import OFF_RECORD, Message, Role

EARLIER_TURNS = 4
TURN_CHARACTERS = 1000
UNDER_WAY = 4


def earlier_turns(subject: Subject, ask: Ask, *, only_agent: str | None) -> tuple[list[str], str]:
    """The conversation's last turns, oldest first; or its last queries, if the agent has posted nothing yet.

    With them comes the sensitivity that a query takes on by quoting them.
    """
    if not ask.conversation_id:
        return [], ask.sensitivity
    visible = Q() if only_agent is None else Q(agent_id__in=["", only_agent])
    messages = Message.objects.filter(
        visible,
        conversation__subject=subject,
        conversation__external_id=ask.conversation_id,
        role__in=[Role.USER, Role.ASSISTANT],
    ).exclude(outcome__in=OFF_RECORD)
    # Sealed text can only be read whole.
    whole = Q(text__contains=MARK)
    ending = Case(When(whole, then="text"), default=Right("text", TURN_CHARACTERS), output_field=SealedTextField())
    texts = messages.order_by("-position").values_list(ending, "sensitivity")
    queries = Trace.objects.filter(
        visible, subject=subject, conversation_id=ask.conversation_id, origin=Trace.Origin.API
    )
    for latest in (texts, queries.order_by("-created_at").values_list("rewritten_query", "sensitivity")):
        said = [(own_words(text), level) for text, level in latest[: 2 * EARLIER_TURNS] if text != ask.query]
        if turns := [one for one in said if one[0] and not is_small_talk(one[0], subject.speakers)][:EARLIER_TURNS]:
            is_sealed = any(level == Sensitivity.HIGH for _, level in turns)
            return [text for text, _ in reversed(turns)], Sensitivity.HIGH if is_sealed else ask.sensitivity
    return [], ask.sensitivity


def conversation_to_resume(ask: Ask, scope: Scope) -> int | None:
    """The current conversation if it is under way and the query does not say "last time"; else the latest other."""
    statement = f"""
        SELECT c.id, c.external_id = %(current)s, turns FROM working_conversation c,
            LATERAL (SELECT count(*) AS turns FROM core_passage p WHERE p.whole AND p.thread = c.id AND {scope.sql}) t
        WHERE c.subject_id = %(subject)s AND turns > 0
        ORDER BY 2 DESC, c.last_message_at DESC, c.id DESC LIMIT 2
    """
    found = fetch(statement, scope.parameters | {"current": ask.conversation_id})
    means_another = cue("queries", "another_time").is_in(plain(ask.query))
    fitting = [pk for pk, is_current, turns in found if not is_current or (turns >= UNDER_WAY and not means_another)]
    return next(iter(fitting or [pk for pk, _, _ in found]), None)
