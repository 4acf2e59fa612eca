import json
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone, translation

from layers.core.errors import InvalidInput
from layers.core.jobs import Lease, finish_jobs, handler_of
from layers.core.models import Trace, Usage
from layers.core.policy import Budget, Policy, publish_policy
from layers.core.workspaces import set_time_zone
from layers.semantic import editing
from layers.working.models import Message
from services.evaluation import alerts, comparing, golden, runs
from services.evaluation.comparing import compare
from services.evaluation.models import Alert, Evaluation, Result
from services.evaluation.scores import Miss, findings_of
from services.recall.diagnosis.causes import Cause, Diagnosis
from tests.dashboard.memories import card
from tests.support.evaluations import evaluate, expect

FACTS = {
    "When was the kettle descaled?": "The kettle was descaled in spring.",
    "Where is the spare key?": "The spare key is under the blue flowerpot.",
    "Which platform does the night train leave from?": "The night train leaves from platform nine.",
    "What is wrong with the printer?": "The printer jams on thick paper.",
    "How long does the bread need to rise?": "The bread needs two hours to rise.",
}
STARVED = Policy(budget=Budget(episodic=1, semantic=1, procedural=1))


@pytest.fixture
def needed(tell):
    memories = tell(*FACTS.values())
    for query, memory in zip(FACTS, memories, strict=True):
        expect(query, memory)
    return memories


def test_a_run_scores_every_question_and_leaves_no_turn_and_no_use(workspace, needed):
    evaluation = evaluate(workspace)
    figures = runs.figures_of(evaluation)
    assert (evaluation.questions, figures["in_prompt"].value, figures["recall_at_1"].value) == (5, 1, 1)
    assert not Trace.objects.exists() and not Usage.objects.exists()


def test_a_run_resumes_after_each_slice_and_survives_a_deleted_question(workspace, needed, monkeypatch):
    monkeypatch.setattr(runs, "STEP_SECONDS", 0)
    evaluation = runs.queue_evaluation(workspace=workspace, actor="test")
    lease = Lease.claim(evaluation.job)
    handler_of(lease.job).step(lease)
    lease.pause()
    golden.delete_question(question=evaluation.results.get().question, actor="test")
    finish_jobs(workspace.pk, None)
    assert Evaluation.objects.get().questions == Result.objects.count() == 4


def test_archiving_a_needed_memory_alerts_once_with_its_cause_until_it_is_restored(workspace, needed):
    first = evaluate(workspace)
    editing.archive(memory=needed[1], actor="user:rita")
    fallen = evaluate(workspace)
    (notice,) = alerts.open_alerts(workspace)
    assert notice.evaluation == fallen and "from 1.00 to 0.80" in notice.words and "forgotten" in notice.cause
    (pair,) = compare(first, fallen).worse
    assert "archived by user:rita" in pair.lost[0].miss.diagnosis.explanation
    evaluate(workspace)
    assert Alert.objects.count() == len(alerts.open_alerts(workspace)) == 1
    editing.restore(memory=needed[1], actor="user:rita")
    assert len(compare(fallen, evaluate(workspace)).better) == 1
    assert alerts.open_alerts(workspace) == []


def test_the_outdated_episode_of_an_archived_card_does_not_hide_the_loss(workspace, tell):
    tell("I am allergic to peanuts.")
    expect("What am I allergic to?", card("peanuts"))
    evaluate(workspace)
    editing.archive(memory=card("peanuts"), actor="test")
    assert evaluate(workspace).alert.drop["causes"] == {"forgotten": 1}


def test_a_deleted_answer_is_a_loss_and_a_skipped_message_a_miss(workspace, needed, tell):
    tell("Thanks!")
    expect("Was I grateful?", Message.objects.get(text="Thanks!"))
    evaluate(workspace)
    needed[0].delete()
    misses = [one.miss for result in evaluate(workspace).results.all() for one in findings_of(result) if one.miss]
    assert sorted(miss.verdict for miss in misses) == ["forgotten", "skipped"]
    assert len(alerts.open_alerts(workspace)) == 1


def test_a_forbidden_memory_that_comes_back_alerts(workspace, needed):
    editing.archive(memory=needed[1], actor="test")
    expect("Where do I keep the spare key?", must_not=[needed[1]])
    evaluate(workspace)
    editing.restore(memory=needed[1], actor="test")
    assert evaluate(workspace).alert.drop["reasons"] == ["leaked"]
    alerts.acknowledge(alert=Alert.objects.get(), actor="user:rita")
    assert alerts.open_alerts(workspace) == []


def test_new_questions_and_new_answers_are_no_drop(workspace, needed):
    first = evaluate(workspace)
    expect("Which comet is due next year?", needed[0])
    expect("Where is the spare key?", needed[4])
    later = evaluate(workspace)
    assert later.figures["in_prompt"]["value"] < 1 and len(compare(first, later).pairs) == 4
    assert not Alert.objects.exists()


def test_a_draft_is_a_trial_and_alerts_only_once_published(workspace, needed):
    live, trial = evaluate(workspace), evaluate(workspace, policy=STARVED)
    assert (trial.trial, trial.baseline, runs.policy_for(trial)) == (True, live, STARVED)
    assert compare(live, trial).differences["in_prompt"].change == -1
    assert list(runs.live_runs(workspace)) == [live] and not Alert.objects.exists()
    publish_policy(workspace=workspace, policy=STARVED, actor="test")
    assert evaluate(workspace).baseline == live
    assert "5 answers were lost: over budget. The policy changed" in alerts.open_alerts(workspace)[0].cause


def test_a_slide_too_slow_for_one_week_shows_against_an_older_run(workspace, needed, monkeypatch):
    monkeypatch.setattr(comparing, "TAKEN_OUT", ())
    weeks = [timezone.now() - timedelta(weeks=back) for back in (2, 1, 0)]
    oldest = evaluate(workspace, at=weeks[0])
    for memory, week in zip(needed, weeks[1:], strict=False):
        assert not Alert.objects.exists()
        editing.archive(memory=memory, actor="test")
        evaluate(workspace, at=week)
    assert (Alert.objects.get().baseline, Alert.objects.get().created_at) == (oldest, weeks[2])


def test_results_and_alerts_hold_none_of_a_users_words(workspace, needed):
    evaluate(workspace)
    editing.archive(memory=needed[1], actor="test", reason="the flowerpot broke")
    evaluate(workspace)
    rows = [list(model.objects.values()) for model in (Result, Alert, Evaluation)]
    assert all(rows)
    stored = json.dumps(rows, default=str)
    assert [word for word in ("flowerpot", "spare", '"ada"') if word in stored] == []


def test_a_miss_is_read_in_either_language():
    stored = Miss.of(lambda: Diagnosis(Cause.FORGOTTEN, translation.gettext("Yes"))).model_dump(mode="json")
    with translation.override("zh-hans"):
        assert Miss(**stored).diagnosis.explanation == "是"
    assert Miss(**stored).diagnosis.explanation == "Yes"


def test_the_weekly_run_falls_due_on_monday_morning_in_the_workspaces_zone(workspace, needed, monkeypatch):
    set_time_zone(workspace=workspace, time_zone="Asia/Shanghai", actor="test")
    due = datetime(2025, 3, 2, 21, tzinfo=UTC)
    counts = []
    for hours in (-30, -1, 0, 1, 100, 170):
        monkeypatch.setattr(timezone, "now", lambda hours=hours: due + timedelta(hours=hours))
        runs.queue_weekly()
        counts.append(Evaluation.objects.filter(trigger="weekly").count())
    assert counts == [1, 1, 2, 2, 2, 3]


def test_without_questions_nothing_runs(workspace):
    runs.queue_weekly()
    with pytest.raises(InvalidInput):
        runs.queue_evaluation(workspace=workspace, actor="test")
    assert not Evaluation.objects.exists()
