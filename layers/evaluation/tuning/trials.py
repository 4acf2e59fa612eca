"""Evaluating the draft beside the live policy."""

from django.db import transaction
from django.utils.translation import gettext

from layers.core import drafts
from layers.core.errors import InvalidInput
from layers.core.models import Job, PolicyVersion, Workspace
from layers.core.policy import Policy
from layers.evaluation import runs
from layers.evaluation.models import Evaluation


@transaction.atomic
def queue_trial(*, workspace: Workspace, actor: str) -> Evaluation:
    """The live policy is run afresh too, since against an older run a change of memories would pass for the draft's."""
    drafts.lock_policy(workspace)
    draft, last = drafts.draft_of(workspace), latest_trial(workspace)
    if draft is None:
        raise InvalidInput("draft", gettext("There is no draft. It may have been published or discarded meanwhile."))
    if last and last.job and last.job.state in Job.OPEN_STATES and is_about(last, workspace, draft):
        return last
    baseline = runs.ensure_evaluation(workspace=workspace, actor=actor)
    return runs.queue_evaluation(workspace=workspace, actor=actor, policy=draft, baseline=baseline)


def latest_trial(workspace: Workspace) -> Evaluation | None:
    """None once its draft has been published."""
    trials = Evaluation.objects.filter(workspace=workspace, draft_policy__isnull=False, depth="").exclude(baseline=None)
    trial = trials.select_related("job", "baseline__job").order_by("-at", "-pk").first()
    if trial is None:
        return None
    overrides = runs.policy_for(trial).model_dump(mode="json", exclude_defaults=True)
    since = PolicyVersion.objects.filter(workspace=workspace, version__gt=trial.policy_version)
    return None if since.filter(overrides=overrides).exists() else trial


def is_about(trial: Evaluation, workspace: Workspace, draft: Policy) -> bool:
    return trial.policy_version == workspace.policy_version and runs.policy_for(trial) == draft
