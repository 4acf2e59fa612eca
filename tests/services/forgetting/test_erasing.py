import pytest
from django.apps import apps

from layers.core.errors import LeaseLost
from layers.core.jobs import Lease
from layers.core.models import AuditEntry, EndUser, Job
from layers.core.workspaces import ensure_workspace, keyed_hash
from layers.procedural.models import Skill
from layers.procedural.release import approve
from tests.support.tables import goes_with_a_user, tables_holding

pytestmark = pytest.mark.smoke

# Every model that no chain of cascades ties to a user, with the reason why it holds nothing of theirs.
NOT_A_USERS = {
    "the console's own accounts and sessions": "admin.LogEntry auth.Permission auth.Group auth.User "
    "contenttypes.ContentType sessions.Session",
    "failed logins to the console, by address": "axes.AccessAttempt axes.AccessAttemptExpiration axes.AccessLog "
    "axes.AccessFailureLog",
    "who may use the console": "core.Membership core.Invitation",
    "the workspace's settings": "core.Workspace core.PolicyVersion core.PolicyDraft core.ApiKey core.EmbeddingSpace "
    "semantic.Attribute evaluation.GoldenSet",
    "our own ids and counts": "core.AuditEntry core.LlmUse core.Cleanup evaluation.Evaluation evaluation.Alert "
    "observability.Event observability.Total observability.Quarter observability.Day observability.AgentDay "
    "observability.MemoryDay observability.Pulse",
    "a keyed hash, by which erasure finds it": "core.Refusal",
    "worked out again from the runs that are left": "procedural.Topic",
}


def test_every_model_goes_with_its_user_or_is_known_to_hold_nothing_of_theirs():
    apart = {model._meta.label for model in apps.get_models() if not goes_with_a_user(model)}
    assert apart == set(" ".join(NOT_A_USERS.values()).split())


def test_an_erasure_leaves_neither_words_nor_id_and_spares_the_rest(tell, ask, api, run, workspace):
    elsewhere = ensure_workspace(name="elsewhere", actor="test")
    tell("I love my dog Pepper.")
    tell("My dog is called Zorblax.", "My birthday is on 3 May.", "My birthday is on 9 June.", user="leaver-5521")
    run(task="Refund Zorblax's order", user="leaver-5521")
    api.send("context", {"user_id": "leaver-5521", "conversation_id": "c", "query": "Who is Zorblax?"})
    api.send("messages", {"user_id": "leaver-5521", "conversation_id": "c", "messages": [{"role": "wizard"}]})
    assert len(tables_holding("zorblax")) >= 6

    deleted = api.send("erasures", {"user_id": "leaver-5521"}).json()["deleted"]
    assert (deleted["users"], deleted["messages"], deleted["runs"], deleted["traces"]) == (1, 3, 1, 1)
    assert tables_holding("zorblax") == tables_holding("leaver-5521") == []
    assert tables_holding(keyed_hash(workspace, "leaver-5521")) == ["public.core_auditentry"]
    assert keyed_hash(workspace, "leaver-5521") != keyed_hash(elsewhere, "leaver-5521")
    assert AuditEntry.objects.get(action="user.erase").details["messages"] == 3
    assert "Pepper" in ask("What is my dog called?").context
    assert not any(api.send("erasures", {"user_id": "leaver-5521"}).json()["deleted"].values())


def test_a_job_in_flight_cannot_bring_them_back(post, api):
    lease = Lease.claim(Job.objects.get(pk=post("I love my dog Zorblax.").job_id))
    api.send("erasures", {"user_id": "ada"})
    with pytest.raises(LeaseLost), lease.commit():
        pass
    assert not EndUser.objects.exists()


def test_a_released_skill_stays_without_their_runs(candidate, run, api):
    run(user="leaver", times=2)
    approve(skill=Skill.objects.get(), canary_percent=100, actor="rita")
    api.send("erasures", {"user_id": "leaver"})
    skill = Skill.objects.get()
    assert (skill.state, skill.successes, skill.topic.size) == ("active", 3, 3)


def test_a_candidate_of_their_runs_alone_goes(run, api):
    run(user="leaver", times=3)
    assert Skill.objects.exists()
    api.send("erasures", {"user_id": "leaver"})
    assert tables_holding("refund") == []
