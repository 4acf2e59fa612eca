"""Running a workspace's golden questions, as a job. Its results so far are its cursor."""

import time
from collections.abc import Collection, Hashable, Sequence
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.jobs import Lease, enqueue
from layers.core.models import Job, Memory, Trace, Workspace
from layers.core.policy import Policy, policy_at
from layers.core.workspaces import lock_owner
from layers.working.models import Message
from services.evaluation import alerts, golden
from services.evaluation.models import Evaluation, Expectation, GoldenQuestion, Result
from services.evaluation.scores import ExpectationResult, MeanScore, Metric, Miss, score, summarise
from services.recall.diagnosis.causes import Cause, Diagnosis
from services.recall.diagnosis.complaints import why_not_any
from services.recall.pipeline import rehearse, search
from services.recall.ranking import Candidate

# --- Asking one question

SEARCHED = 30


def score_question(question: GoldenQuestion, policy: Policy, *, depth: str = "", diagnose: bool = True) -> Result:
    """Ask one golden question and score the answer. It leaves no trace and counts as no use.

    The result is not saved, and belongs to no run yet.
    """
    ask, answers = golden.ask_for(question), golden.answers_of(question)
    ask = replace(ask, depth=depth or ask.depth)
    places = places_in(search(ask, limit=SEARCHED, policy=policy, wakes=False)) if answers.should else {}
    trace = rehearse(ask, policy=policy).trace
    findings = []
    for expectation, ids in answers.should.items():
        loaded = not ids.isdisjoint(trace.loaded)
        with timezone.override(question.workspace.zone):
            miss = Miss.of(partial(_why_not, trace, expectation, ids, policy)) if diagnose and not loaded else None
        rank = min((places[pk] for pk in ids if pk in places), default=None)
        findings.append(ExpectationResult(expectation=expectation.pk, rank=rank, loaded=loaded, miss=miss))
    scores = score(
        expected=answers.expected,
        ranks=[finding.rank for finding in findings],
        forbidden=answers.forbidden,
        loaded=trace.loaded,
        tokens=trace.tokens,
    )
    return Result(
        question=question,
        revision=question.revision,
        scores=scores,
        answers=[finding.model_dump(mode="json") for finding in findings],
        leaked=[pk for pk in trace.loaded if pk in answers.forbidden],
    )


def places_in(ranking: Sequence[Candidate]) -> dict[UUID, int]:
    """Give each memory its place, counted in messages, so that splitting one or drawing cards pushes nothing down."""
    taken: dict[Hashable, int] = {}
    places = {}
    for record in (candidate.record for candidate in ranking):
        behind: list[Hashable] = [(one["conversation_id"], one["message_id"]) for one in record.sources]
        places[record.id] = max(taken.setdefault(key, len(taken) + 1) for key in behind or [record.id])
    return places


def _why_not(trace: Trace, expectation: Expectation, ids: Collection[UUID], policy: Policy) -> Diagnosis:
    rows: list[Memory | Message] = list(Memory.objects.filter(pk__in=ids).order_by("-layer", "-at", "pk"))
    if rows := rows or ([expectation.message] if expectation.message else []):
        return why_not_any(trace, rows, policy)
    return Diagnosis(Cause.FORGOTTEN, _("It has been deleted."), _("Remove it from the question's answers."))


# --- Running them all

TASK = "evaluate"
BATCH_QUESTIONS = 50
STEP_SECONDS = 1.0
# Monday, after the night's distillation.
WEEKLY_HOUR = 5


@transaction.atomic
def queue_evaluation(
    *,
    workspace: Workspace,
    actor: str,
    policy: Policy | None = None,
    baseline: Evaluation | None = None,
    at: datetime | None = None,
    depth: str = "",
    trigger: str = Evaluation.Trigger.ON_DEMAND,
) -> Evaluation:
    """Queue a run of the workspace's golden questions.

    Under a draft `policy`, or at one `depth`, it is a trial. The default baseline is the live run before it.

    `at` dates the run and its alert. It is of today's memory all the same.
    """
    if not GoldenQuestion.objects.filter(workspace=workspace).exists():
        raise InvalidInput("workspace", _("This workspace has no golden questions yet."))
    workspace.refresh_from_db(fields=["policy_version"])
    evaluation = Evaluation.objects.create(
        workspace=workspace,
        job=enqueue(workspace_id=workspace.pk, end_user=None, task=TASK),
        trigger=trigger,
        actor=actor,
        policy_version=workspace.policy_version,
        draft_policy=policy.model_dump(mode="json") if policy else None,
        depth=depth,
        trial=bool(policy or depth),
        baseline=baseline,
        at=at or timezone.now(),
    )
    audit.record(workspace_id=workspace.pk, actor=actor, action="evaluation.queue", target=evaluation)
    return evaluation


@transaction.atomic
def ensure_evaluation(*, workspace: Workspace, actor: str) -> Evaluation:
    """Queue a live run unless one is waiting to begin, so that a second click queues no second run."""
    lock_owner(workspace.pk, None)
    waiting = under_way(workspace).filter(
        trial=False, job__state=Job.State.QUEUED, results=None, policy_version=workspace.policy_version
    )
    return waiting.first() or queue_evaluation(workspace=workspace, actor=actor)


def queue_weekly() -> None:
    """Queue this week's run wherever it is still due, so that a hub which was off on Monday catches up."""
    for workspace in Workspace.objects.filter(pk__in=GoldenQuestion.objects.values("workspace")):
        day = timezone.localtime(timezone=workspace.zone) - timedelta(hours=WEEKLY_HOUR)
        due = (day - timedelta(days=day.weekday())).replace(hour=WEEKLY_HOUR, minute=0, second=0, microsecond=0)
        if not Evaluation.objects.filter(workspace=workspace, trial=False, at__gte=due).exists():
            queue_evaluation(workspace=workspace, actor="schedule", trigger=Evaluation.Trigger.WEEKLY)


def live_runs(workspace: Workspace) -> QuerySet[Evaluation]:
    """Select the runs that finished under the live policy, the latest first."""
    return Evaluation.objects.filter(workspace=workspace, trial=False).exclude(finished_at=None).order_by("-at", "-pk")


def under_way(workspace: Workspace) -> QuerySet[Evaluation]:
    return Evaluation.objects.filter(workspace=workspace, job__state__in=Job.OPEN_STATES).order_by("pk")


def policy_for(evaluation: Evaluation) -> Policy:
    """Return the policy that a run is under: its draft, or the version that was live."""
    if evaluation.draft_policy is None:
        return policy_at(evaluation.workspace_id, evaluation.policy_version)
    return Policy.model_validate(evaluation.draft_policy)


def figures_of(evaluation: Evaluation) -> dict[str, MeanScore]:
    return {metric: MeanScore(**evaluation.figures[metric]) for metric in Metric.values if metric in evaluation.figures}


def step(lease: Lease) -> None:
    """Ask the next few questions and store their results, or finish the run if none is left."""
    evaluation = Evaluation.objects.select_related("workspace").get(job=lease.job)
    questions = GoldenQuestion.objects.filter(workspace=evaluation.workspace)
    unasked = questions.exclude(results__evaluation=evaluation).select_related("workspace", "end_user").order_by("pk")
    policy, deadline, results = policy_for(evaluation), time.monotonic() + STEP_SECONDS, []
    for question in unasked[:BATCH_QUESTIONS]:
        results.append(score_question(question, policy, depth=evaluation.depth))
        if time.monotonic() >= deadline:
            break
    with lease.commit():
        if results:
            _store(evaluation, results)
            lease.count(questions=len(results))
        else:
            _finish(evaluation)
            lease.finish()


def _store(evaluation: Evaluation, results: list[Result]) -> None:
    """Store the results, apart from those whose question was deleted while it was asked."""
    asked = GoldenQuestion.objects.filter(pk__in=[result.question_id for result in results])
    remaining = set(asked.select_for_update(no_key=True).values_list("pk", flat=True))
    for result in results:
        result.evaluation = evaluation
    Result.objects.bulk_create(result for result in results if result.question_id in remaining)


def _finish(evaluation: Evaluation) -> None:
    """Sum the run up, and for a live one raise or close alerts."""
    scores = list(evaluation.results.values_list("scores", flat=True))
    earlier = live_runs(evaluation.workspace).filter(at__lte=evaluation.at).exclude(pk=evaluation.pk)
    evaluation.baseline = evaluation.baseline or earlier.first()
    evaluation.questions = len(scores)
    evaluation.figures = {metric: asdict(figure) for metric, figure in summarise(scores).items()}
    evaluation.finished_at = timezone.now()
    evaluation.save(update_fields=["baseline", "questions", "figures", "finished_at"])
    if not evaluation.trial:
        alerts.watch(evaluation, earlier)
