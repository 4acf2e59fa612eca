"""What the sample's users ask from day to day, the feedback on it, and the golden questions."""

from collections.abc import Iterator
from random import Random
from uuid import UUID

from django.db.models import QuerySet

from layers.core.models import Feedback
from layers.evaluation import equivalents, golden
from layers.recall.asks import Ask
from layers.recall.feedback import give_feedback
from layers.recall.service import Recalled, recall
from layers.working.models import Message
from memoryhub.demo.clock import Script
from memoryhub.demo.stage import ACTOR, Sample, Stage

SATURDAY = 5
RECALLS_ON_A_WEEKDAY, RECALLS_AT_THE_WEEKEND = (2, 7), (1, 2)
# Counted back from the load's time of day, and over before that day's conversations begin.
MINUTES_EARLIER = range(35, 540)
SHARE_JUDGED = 0.3
FAR = 0.6


def scripts(stage: Stage, sample: Sample) -> Iterator[Script]:
    yield _ask_daily(stage, sample)
    yield _report(stage, sample["wrong"])
    for question in sample["questions"]:
        if "golden" in question:
            yield _make_golden(stage, question, sample["days_ago"])


def saying(stage: Stage, user_id: str, words: str) -> QuerySet[Message]:
    mine = {"conversation__subject__workspace": stage.workspace, "conversation__subject__external_id": user_id}
    return Message.objects.filter(**mine, text__contains=words).order_by("pk")


def _ask_daily(stage: Stage, sample: Sample) -> Script:
    chance = Random(0)
    for days in range(sample["days_ago"], -1, -1):
        is_weekend = stage.ago(days).weekday() >= SATURDAY
        size = chance.randint(*(RECALLS_AT_THE_WEEKEND if is_weekend else RECALLS_ON_A_WEEKDAY))
        topical = [question for question in sample["questions"] if question.get("days_ago", days) >= days]
        times = sorted(chance.sample(MINUTES_EARLIER, size), reverse=True)
        for minutes, question in zip(times, chance.sample(topical, size), strict=True):
            yield stage.ago(days, minutes=minutes)
            recalled = _ask(stage, question)
            if chance.random() < SHARE_JUDGED:
                _judge(stage, question, recalled)


def _ask(stage: Stage, question: Sample) -> Recalled:
    names = {"user_id": question["user"], "agent_id": question["agent"]}
    return recall(Ask(workspace=stage.workspace, query=question["query"], **names))


def _judge(stage: Stage, question: Sample, recalled: Recalled) -> None:
    """The answer was helpful, and the last that is far less similar to the query was irrelevant."""
    answers = _answers(stage, question)
    helpful = [one for one in recalled.memories if one.record.id in answers]
    bar = FAR * max((one.cosine for one in helpful), default=1)
    far = [one for one in recalled.memories if not one.ground and one.cosine < bar]
    verdicts = {one.record.id: Feedback.Verdict.IRRELEVANT for one in far[-1:]}
    verdicts |= {one.record.id: Feedback.Verdict.HELPFUL for one in helpful}
    for pk, verdict in verdicts.items():
        give_feedback(trace=recalled.trace, memory_id=pk, verdict=verdict, actor=ACTOR)


def _answers(stage: Stage, question: Sample) -> set[UUID]:
    messages = saying(stage, question["user"], question["answer"]) if "answer" in question else []
    return {pk for message in messages for pk in equivalents.of_message(message.pk)}


def _report(stage: Stage, question: Sample) -> Script:
    yield stage.ago(question["days_ago"], minutes=200)
    trace, answers = _ask(stage, question).trace, _answers(stage, question)
    # Another embedder or policy may not have loaded it.
    if wrong := next((pk for pk in trace.loaded if pk in answers), None):
        give_feedback(trace=trace, memory_id=wrong, verdict=Feedback.Verdict.WRONG, actor=ACTOR)


def _make_golden(stage: Stage, question: Sample, first_days_ago: int) -> Script:
    yield stage.ago(question.get("days_ago", first_days_ago))
    golden.add_question(
        subject=stage.user(question["user"]),
        query=question["query"],
        should=[saying(stage, question["user"], question["answer"])[0]],
        golden_set=golden.ensure_set(workspace=stage.workspace, name=question["golden"]),
        actor=ACTOR,
    )
