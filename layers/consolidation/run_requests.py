"""A user's requests to forget, or to keep something off the record, within a reported run."""

from collections.abc import Callable, Sequence
from datetime import datetime

from layers.core import inference
from layers.core.models import Memory
from layers.core.policy import policy_of
from layers.episodic.reading import PART_TOKENS
from layers.language.noise import strip_noise
from layers.language.splitting import split
from layers.language.statements.kinds import Act
from layers.procedural.models import Run
from layers.semantic.extraction import Turn, read_turns, role_play_in
from layers.semantic.requests.asks import Ask, first_asks
from layers.semantic.requests.forgetting import waiting_requests
from layers.working.models import Message, Role
from layers.working.posting import Incoming, post_messages

# The middle of a longer text is a paste, and would take the reader seconds.
PARTS_AT_EACH_END = 8


def asks_in(run: Run, keep_alive: Callable[[], None]) -> list[Ask]:
    """Return the requests in its task and its user's turns. Nothing is written."""
    limits, role_play = policy_of(run.workspace).cards, ""
    asks: list[Ask] = []
    for text in dict.fromkeys([run.task, *(turn["text"] for turn in run.turns)]):
        keep_alive()
        message, said = Message(role=Role.USER, text=text, position=0), strip_noise(text)
        spans = list(split(said, inference.count_tokens, PART_TOKENS))
        del spans[PARTS_AT_EACH_END:-PARTS_AT_EACH_END]
        turns = [Turn(Memory(text=span.of(said)), message) for span in spans]
        readings = read_turns(turns, least=limits.least_probability, role_play=role_play)
        role_play = role_play or next(filter(None, map(role_play_in, turns, readings)), "")
        asks += first_asks(turns, readings, least_unnamed=limits.forget_last_at)
    return [ask for ask in asks if ask.request.act != Act.RETRACT]


def means_the_run(ask: Ask) -> bool:
    """Whether it is about the run's own words. One that names something, as "Delete my account" does, may be a task."""
    return ask.is_off_the_record or ask.forgets_the_last_message


def post_requests(run: Run, asks: Sequence[Ask], *, actor: str) -> None:
    """Post the user's turns that ask, so that they are carried out like any other. An agent may have worded the task.

    One that is waiting already was posted too, or was in an earlier run. Again, it would take what has been said since.
    """
    if not asks:
        return
    waiting = {request.message.text for request in waiting_requests(run.subject) if request.message}
    fresh = {ask.message.text for ask in asks} - waiting
    messages = [
        Incoming(Role.USER, turn["text"], name=turn["name"], at=datetime.fromisoformat(turn["at"]))
        for turn in run.turns
        if turn["text"] in fresh
    ]
    if messages:
        post_messages(
            workspace=run.workspace,
            user_id=run.subject.external_id,
            conversation_id=f"run-{run.pk}",
            messages=messages,
            actor=actor,
            agent_id=run.agent_id,
            sensitivity=run.sensitivity,
        )
