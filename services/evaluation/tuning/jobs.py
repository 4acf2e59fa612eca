"""Fitting the draft policy to a workspace's labels, and evaluating it beside the live one."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from django.db import transaction
from django.utils.translation import gettext
from pydantic import BaseModel

from layers.core import audit, policy_drafts
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.jobs import Lease, enqueue
from layers.core.models import FitCase, Job, PolicyFit, PolicyVersion, Workspace
from layers.core.policy import Policy, policy_of
from services.evaluation import runs
from services.evaluation.fitting import Example
from services.evaluation.models import Evaluation
from services.evaluation.tuning import labels
from services.evaluation.tuning.labels import Gain, gain_of, held_out, refit, with_odds

# --- Fitting, as a job

TASK = "fit_weights"
BATCH_CASES, STEP_SECONDS = 50, 1.0
FEWEST_QUESTIONS, FEWEST_USERS = 20, 5


class FitReport(BaseModel):
    policy_version: int
    """The one that it set out from, and was compared with."""
    golden: int
    turns: int
    unusable: int
    questions: int
    """Different ones."""
    users: int
    by_user: bool = False
    gain: Gain | None = None
    """None if there were too few questions."""
    gain_of_odds: Gain | None = None
    """None also if no turn was judged."""
    changes: dict[str, float] = {}

    @property
    def helps(self) -> bool:
        """Whether the fit changes anything, with a real gain."""
        return bool(self.changes) and any(gain and gain.is_real for gain in (self.gain, self.gain_of_odds))


@transaction.atomic
def queue_fit(*, workspace: Workspace, actor: str) -> PolicyFit:
    """Queue a fit of the weights to the workspace's labels, or return the one that is under way."""
    policy_drafts.lock_policy(workspace)
    fits = PolicyFit.objects.filter(job__workspace=workspace)
    if waiting := fits.filter(job__state__in=Job.OPEN_STATES).first():
        return waiting
    fit = PolicyFit.objects.create(job=enqueue(workspace_id=workspace.pk, end_user=None, task=TASK), actor=actor)
    FitCase.objects.bulk_create(FitCase(fit=fit, source=kind, source_id=pk) for kind, pk in labels.labelled(workspace))
    audit.record(workspace_id=workspace.pk, actor=actor, action="policy.fit", target=fit.job)
    return fit


def latest_fit(workspace: Workspace) -> PolicyFit | None:
    return PolicyFit.objects.filter(job__workspace=workspace).select_related("job").order_by("-job__created_at").first()


def report_of(fit: PolicyFit) -> FitReport | None:
    return FitReport.model_validate(fit.report) if fit.report else None


@transaction.atomic
def adopt(*, workspace: Workspace, report: FitReport, actor: str) -> None:
    """Give the draft exactly the weights that the report is about. Its other settings stay."""
    policy_drafts.lock_policy(workspace)
    if report.policy_version != workspace.policy_version:
        raise AlreadyDecided(gettext("The live policy has changed since this fit. Fit again."))
    fitted, live = _fitted_before(workspace), policy_drafts.settings_of(policy_of(workspace))
    undone = {name: value for name, value in live.items() if _is_weight(name) or name in fitted}
    policy_drafts.edit_draft(workspace=workspace, changes=policy_drafts.nested(undone | report.changes), actor=actor)


def is_adopted(workspace: Workspace, report: FitReport) -> bool:
    """Whether the draft has exactly the weights that the report is about."""
    drafted = _drafted(workspace)
    return {
        name: value for name, value in drafted.items() if _is_weight(name) or name in report.changes
    } == report.changes


def step(lease: Lease) -> None:
    """Measure the next few questions or, once none is left, fit the weights."""
    fit = PolicyFit.objects.select_related("job__workspace").get(job=lease.job)
    workspace, deadline, measured = fit.job.workspace, time.monotonic() + STEP_SECONDS, []
    for case in fit.cases.filter(measured=None).order_by("pk")[:BATCH_CASES]:
        example = labels.example_for(case.source, case.source_id, policy_of(workspace))
        case.measured = labels.packed(example) if example else b""
        measured.append(case)
        if time.monotonic() >= deadline:
            break
    if not measured:
        _finish(lease, fit, _report(lease, fit, workspace))
        return
    with lease.commit():
        FitCase.objects.bulk_update(measured, ["measured"])
        lease.count(questions=len(measured))


def _report(lease: Lease, fit: PolicyFit, workspace: Workspace) -> FitReport:
    """Fit the weights to the measured questions, and judge the gain on questions that were held out."""
    stored = list(fit.cases.order_by("pk").values_list("measured", flat=True))
    examples = [labels.unpacked(bytes(one)) for one in stored if one]
    turns, by_user = sum(example.judged_only for example in examples), _by_user(examples)
    users = Counter(example.group for example in by_user)
    report = FitReport(
        policy_version=workspace.policy_version,
        golden=len(examples) - turns,
        turns=turns,
        unusable=len(stored) - len(examples),
        questions=len({example.group for example in examples}),
        users=len(users),
        # With most of the questions from one user, leaving them out would leave little to learn from.
        by_user=len(users) >= FEWEST_USERS and max(users.values()) <= len(examples) / 2,
    )
    if report.questions >= FEWEST_QUESTIONS:
        policy, grouped = policy_of(workspace), by_user if report.by_user else examples
        report.gain = gain_of(grouped, policy, held_out(grouped, policy, between_fits=lease.keep_alive))
        report.changes, report.gain_of_odds = with_odds(grouped, policy, refit(examples, policy), report.gain)
    return report


def _by_user(examples: Sequence[Example]) -> list[Example]:
    """Group the examples by user alone, so that a user's questions are held out together."""
    return [replace(example, group=example.group.partition(":")[0]) for example in examples]


def _finish(lease: Lease, fit: PolicyFit, report: FitReport) -> None:
    """Store the report, and put a fit that helps into the draft unless a person has drafted weights there."""
    workspace = fit.job.workspace
    with lease.commit():
        policy_drafts.lock_policy(workspace)
        by_hand = _drafted(workspace).keys() - _fitted_before(workspace)
        in_the_way = any(_is_weight(name) or name in report.changes for name in by_hand)
        if report.helps and not in_the_way and report.policy_version == workspace.policy_version:
            adopt(workspace=workspace, report=report, actor=fit.actor)
        fit.report = report.model_dump(mode="json")
        fit.save(update_fields=["report"])
        fit.cases.all().delete()
        lease.finish()


def _fitted_before(workspace: Workspace) -> set[str]:
    """Name the draft's settings that are as a fit left them."""
    fits = PolicyFit.objects.filter(job__workspace=workspace, report__policy_version=workspace.policy_version)
    drafted, reports = _drafted(workspace), filter(None, map(report_of, fits))
    return {name for report in reports for name, value in report.changes.items() if drafted.get(name) == value}


def _drafted(workspace: Workspace) -> policy_drafts.Settings:
    live = policy_of(workspace)
    return policy_drafts.changes_between(live, policy_drafts.draft_of(workspace) or live)


def _is_weight(name: str) -> bool:
    return name.startswith(("weights.", "odds."))


# --- Evaluating the draft beside the live policy


@transaction.atomic
def queue_trial(*, workspace: Workspace, actor: str) -> Evaluation:
    """Queue a run under the draft, and one under the live policy as its baseline.

    Against an older run, a change of memories would pass for the draft's.
    """
    policy_drafts.lock_policy(workspace)
    draft, last = policy_drafts.draft_of(workspace), latest_trial(workspace)
    if draft is None:
        raise InvalidInput("draft", gettext("There is no draft. It may have been published or discarded meanwhile."))
    if last and last.job and last.job.state in Job.OPEN_STATES and is_about(last, workspace, draft):
        return last
    baseline = runs.ensure_evaluation(workspace=workspace, actor=actor)
    return runs.queue_evaluation(workspace=workspace, actor=actor, policy=draft, baseline=baseline)


def latest_trial(workspace: Workspace) -> Evaluation | None:
    """Return the latest run under a draft, or None once that draft has been published."""
    trials = Evaluation.objects.filter(workspace=workspace, draft_policy__isnull=False, depth="").exclude(baseline=None)
    trial = trials.select_related("job", "baseline__job").order_by("-at", "-pk").first()
    if trial is None:
        return None
    overrides = runs.policy_for(trial).model_dump(mode="json", exclude_defaults=True)
    since = PolicyVersion.objects.filter(workspace=workspace, version__gt=trial.policy_version)
    return None if since.filter(overrides=overrides).exists() else trial


def is_about(trial: Evaluation, workspace: Workspace, draft: Policy) -> bool:
    """Whether a trial ran under this draft, against the version that is live."""
    return trial.policy_version == workspace.policy_version and runs.policy_for(trial) == draft
