from importlib import import_module

from django.apps import apps

from layers.core.models import PolicyVersion
from layers.core.policy import Budget, Policy
from services.evaluation.models import Evaluation
from services.evaluation.runs import policy_for

FIRST_RELEASE = {"threshold": {"floor": 0.4}, "weights": {"domain": 1.0, "use": 0.0}, "budget": {"episodic": 7}}


def test_a_policy_of_the_first_release_keeps_what_is_still_a_setting_and_tells_of_the_rest(workspace):
    version = PolicyVersion.objects.create(workspace=workspace, version=2, overrides=FIRST_RELEASE, reason="Quieter")
    run = Evaluation.objects.create(workspace=workspace, policy_version=1, draft_policy=FIRST_RELEASE)
    for name in ("layers.core.migrations.0021", "services.evaluation.migrations.0003"):
        import_module(f"{name}_retired_settings").retire(apps, None)
    version.refresh_from_db()
    run.refresh_from_db()
    assert version.overrides == {"weights": {"use": 0.0}, "budget": {"episodic": 7}}
    assert version.reason == "Quieter (No longer settings: threshold.floor = 0.4, weights.domain = 1.0)"
    assert policy_for(run) == Policy.model_validate(version.overrides) and policy_for(run).budget == Budget(episodic=7)
