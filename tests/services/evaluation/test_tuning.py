import pytest

from layers.core import policy_drafts
from layers.core.errors import AlreadyDecided
from layers.core.models import FitCase, Trace, Usage
from layers.core.policy import policy_of
from services.evaluation.comparing import compare
from services.evaluation.golden import add_question
from services.evaluation.models import GoldenQuestion
from services.evaluation.tuning import jobs
from services.recall.feedback import give_feedback
from tests.support.labels import ANSWERS, draft, label, work

BAD = {"meaning": -30, "keywords": -5, "last_conversation": 12}


def publish(workspace, **changes):
    policy_drafts.publish_changes(workspace=workspace, changes=changes, reason="", actor="test")


def fit(workspace):
    jobs.queue_fit(workspace=workspace, actor="test")
    work(workspace)
    return jobs.report_of(jobs.latest_fit(workspace))


def test_fitting_repairs_deliberately_bad_weights(workspace, tell, find):
    label(tell, "abcde")
    (query, answer), *_ = ANSWERS.items()
    publish(workspace, weights=BAD)
    draft(workspace, budget={"episodic": 900})
    assert answer not in find(query, user="a", limit=3)

    report = fit(workspace)
    assert (report.golden, report.by_user, report.helps) == (20, True, True)
    assert report.gain.before < 0.2 < 0.9 < report.gain.after
    repaired = policy_drafts.draft_of(workspace)
    assert (repaired.weights.last_conversation, repaired.budget.episodic) == (12, 900)
    assert policy_of(workspace).weights.meaning == -30

    trial = jobs.queue_trial(workspace=workspace, actor="test")
    work(workspace)
    trial.refresh_from_db()
    first = compare(trial.baseline, trial).differences["recall_at_1"]
    assert (first.is_clear, first.after) == (True, 1)

    policy_drafts.publish_draft(
        workspace=workspace, stamp=policy_drafts.stamp_of(workspace, repaired), reason="Fitted", actor="test"
    )
    assert find(query, user="a", limit=1) == [answer]
    assert jobs.latest_trial(workspace) is None
    assert (fit(workspace).helps, policy_drafts.draft_of(workspace)) == (False, None)
    assert not (FitCase.objects.exists() or Trace.objects.exists() or Usage.objects.exists())


def test_a_fit_replaces_weights_that_a_person_drafted_only_when_asked(workspace, tell):
    label(tell, "abcde")
    publish(workspace, weights=BAD)
    draft(workspace, weights={"dates": 1})
    report = fit(workspace)
    assert (report.helps, policy_drafts.draft_of(workspace).weights.meaning) == (True, -30)

    jobs.adopt(workspace=workspace, report=report, actor="test")
    assert policy_drafts.changes_between(policy_of(workspace), policy_drafts.draft_of(workspace)) == report.changes
    publish(workspace, weights={"dates": 2})
    with pytest.raises(AlreadyDecided):
        jobs.adopt(workspace=workspace, report=report, actor="test")


def test_only_helpful_against_irrelevant_counts_and_a_repeated_question_counts_once(workspace, tell, ask):
    tell("The ferry was cancelled because of fog.", conversation="earlier")
    (late,) = tell("The ferry was late on Monday.")
    for verdict in ("irrelevant", "irrelevant", "wrong", "outdated", "helpful"):
        trace = ask("Was the ferry cancelled or late?").trace
        give_feedback(
            trace=trace, memory_id=next(pk for pk in trace.loaded if pk != late.pk), verdict="helpful", actor="test"
        )
        give_feedback(trace=trace, memory_id=late.pk, verdict=verdict, actor="test")
    add_question(
        end_user=late.end_user, query="was the ferry cancelled or late", should=[], must_not=[late], actor="test"
    )

    report = fit(workspace)
    assert (report.golden, report.turns, report.questions) == (1, 2, 1)
    assert (report.gain, policy_drafts.draft_of(workspace)) == (None, None)


def test_a_second_click_queues_no_second_fit_and_a_deleted_question_is_left_out(workspace, tell):
    label(tell, "a")
    queued = jobs.queue_fit(workspace=workspace, actor="test")
    assert jobs.queue_fit(workspace=workspace, actor="test") == queued
    GoldenQuestion.objects.first().delete()
    report = fit(workspace)
    assert (report.golden, report.unusable) == (3, 1)
