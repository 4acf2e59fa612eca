"""How the sample workspace is used from day to day: its questions, feedback and upkeep."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from random import Random
from uuid import UUID

from django.db.models import QuerySet

from layers.core.jobs import enqueue, finish_jobs
from layers.core.models import EndUser, Feedback, Memory, ReviewItem
from layers.core.policy import policy_of
from layers.semantic import editing
from layers.working.models import Message
from memoryhub.demo.stage import ACTOR, Sample, SampleStage, Script
from services.evaluation import golden, runs
from services.evaluation.models import Evaluation
from services.forgetting import retention, sweep
from services.recall.feedback import give_feedback
from services.recall.pipeline import Recalled, recall
from services.recall.request import Ask
from services.writing import expiring, spot_checks

# --- Questions, feedback and golden questions

SATURDAY = 5
RECALLS_ON_A_WEEKDAY, RECALLS_AT_THE_WEEKEND = (2, 7), (1, 2)
# Counted back from the load's time of day, and over before that day's conversations begin.
MINUTES_EARLIER = range(35, 540)
SHARE_JUDGED = 0.3
# A loaded memory with less than this share of the answer's similarity to the query is judged irrelevant.
FAR = 0.6


def question_scripts(stage: SampleStage, sample: Sample) -> Iterator[Script]:
    yield _ask_daily(stage, sample)
    yield _report_wrong_answer(stage, sample["wrong"])
    for question in sample["questions"]:
        if "golden" in question:
            yield _make_golden(stage, question, sample["days_ago"])


def saying(stage: SampleStage, user_id: str, words: str) -> QuerySet[Message]:
    """Return a user's messages that contain these words."""
    mine = {"conversation__end_user__workspace": stage.workspace, "conversation__end_user__external_id": user_id}
    return Message.objects.filter(**mine, text__contains=words).order_by("pk")


def _ask_daily(stage: SampleStage, sample: Sample) -> Script:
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


def _ask(stage: SampleStage, question: Sample) -> Recalled:
    names = {"user_id": question["user"], "agent_id": question["agent"]}
    return recall(Ask(workspace=stage.workspace, query=question["query"], **names))


def _judge(stage: SampleStage, question: Sample, recalled: Recalled) -> None:
    """Give feedback on a recall: the answer was helpful, and the last far less similar memory was irrelevant."""
    answers = _answers(stage, question)
    helpful = [one for one in recalled.memories if one.record.id in answers]
    bar = FAR * max((one.cosine for one in helpful), default=1)
    far = [one for one in recalled.memories if not one.ground and one.cosine < bar]
    verdicts = {one.record.id: Feedback.Verdict.IRRELEVANT for one in far[-1:]}
    verdicts |= {one.record.id: Feedback.Verdict.HELPFUL for one in helpful}
    for pk, verdict in verdicts.items():
        give_feedback(trace=recalled.trace, memory_id=pk, verdict=verdict, actor=ACTOR)


def _answers(stage: SampleStage, question: Sample) -> set[UUID]:
    messages = saying(stage, question["user"], question["answer"]) if "answer" in question else []
    return {pk for message in messages for pk in golden.of_message(message.pk)}


def _report_wrong_answer(stage: SampleStage, question: Sample) -> Script:
    yield stage.ago(question["days_ago"], minutes=200)
    trace, answers = _ask(stage, question).trace, _answers(stage, question)
    # Another embedder or policy may not have loaded it.
    if wrong := next((pk for pk in trace.loaded if pk in answers), None):
        give_feedback(trace=trace, memory_id=wrong, verdict=Feedback.Verdict.WRONG, actor=ACTOR)


def _make_golden(stage: SampleStage, question: Sample, first_days_ago: int) -> Script:
    yield stage.ago(question.get("days_ago", first_days_ago))
    golden.add_question(
        end_user=stage.user(question["user"]),
        query=question["query"],
        should=[saying(stage, question["user"], question["answer"])[0]],
        golden_set=golden.ensure_set(workspace=stage.workspace, name=question["golden"]),
        actor=ACTOR,
    )


# --- Upkeep

MONDAY = 0
CHECKS_LEFT_OPEN = 3


def upkeep_scripts(stage: SampleStage, sample: Sample) -> Iterator[Script]:
    """Yield what the scheduler and a reviewer would have done.

    The scheduler's own entry points are not used, since they would reach every workspace.
    """
    zone = stage.workspace.zone
    days = [stage.ago(back).astimezone(zone).date() for back in range(sample["days_ago"] - 1, -1, -1)]
    mondays = [datetime.combine(day, time(runs.WEEKLY_HOUR), zone) for day in days if day.weekday() == MONDAY]
    yield _expire(stage, sample["days_ago"])
    yield _evaluate_weekly(stage, mondays)
    yield _spot_check(stage, mondays)
    yield _sweep(stage, sample["swept_days_ago"])
    yield _archive_by_mistake(stage, sample["mistake"])


def _expire(stage: SampleStage, days_ago: int) -> Script:
    for days in range(days_ago, 0, -1):
        yield stage.ago(days)
        due = Memory.objects.filter(workspace=stage.workspace, outdated=False, valid_until__lte=stage.ago(days - 1))
        for memory in due.order_by("valid_until"):
            yield memory.valid_until or stage.ago(days)
            enqueue(workspace_id=stage.workspace.pk, end_user=memory.end_user, task=expiring.TASK)
            finish_jobs(stage.workspace.pk, memory.end_user_id)


def _sweep(stage: SampleStage, days_ago: int) -> Script:
    yield (now := stage.ago(days_ago))
    due = retention.going(stage.workspace, policy_of(stage.workspace).forgetting, by=now)
    for end_user in EndUser.objects.filter(pk__in=due.values("end_user")):
        enqueue(workspace_id=stage.workspace.pk, end_user=end_user, task=sweep.TASK)
        finish_jobs(stage.workspace.pk, end_user.pk)


def _evaluate_weekly(stage: SampleStage, mondays: list[datetime]) -> Script:
    for monday in mondays:
        yield monday
        _evaluate(stage, Evaluation.Trigger.WEEKLY)


def _evaluate(stage: SampleStage, trigger: str) -> None:
    runs.queue_evaluation(workspace=stage.workspace, actor=ACTOR, trigger=trigger)
    finish_jobs(stage.workspace.pk, None)


def _spot_check(stage: SampleStage, mondays: list[datetime]) -> Script:
    """Draw and decide the weekly spot checks.

    What a user said is confirmed, and what only the assistant said is doubted. The latest check is not finished.
    """
    for monday in mondays:
        yield monday
        spot_checks.draw(workspace=stage.workspace, actor=ACTOR)
        yield monday + timedelta(hours=4)
        spot_checks.close_overtaken(stage.workspace.pk)
        is_latest = monday + timedelta(weeks=1) > stage.end
        waiting = spot_checks.checks_of(stage.workspace).filter(state=ReviewItem.State.OPEN).order_by("pk")
        for item in waiting[CHECKS_LEFT_OPEN if is_latest else 0 :]:
            is_hearsay = item.memory.speaker == "assistant"
            spot_checks.decide(
                item=item,
                decision=spot_checks.MemoryDecision.DOUBT if is_hearsay else spot_checks.MemoryDecision.CONFIRM,
                actor=ACTOR,
            )


def _archive_by_mistake(stage: SampleStage, mistake: Sample) -> Script:
    yield stage.ago(mistake["days_ago"])
    message = saying(stage, mistake["user"], mistake["said"]).get()
    for memory in Memory.objects.filter(pk__in=golden.of_message(message.pk)).order_by("pk"):
        editing.archive(memory=memory, actor=ACTOR, reason=mistake["reason"])
    spot_checks.close_overtaken(stage.workspace.pk)
    yield stage.ago(0, minutes=45)
    _evaluate(stage, Evaluation.Trigger.ON_DEMAND)
