from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import ReviewItem
from layers.procedural import release
from layers.procedural.canary import ArmComparison, CanaryVerdict, Tally, gets_canary
from layers.procedural.skills import edit_skill, write_skill
from layers.semantic import editing
from services.recall.traces import inspect
from tests.support.runs import ASKS_FOR_A_REFUND, BY_HAND, REFUND

USERS = [f"user-{number}" for number in range(200)]


def given_to(ask, user="ada", query=ASKS_FOR_A_REFUND, **fields):
    return [one.record.id for one in ask(query, user=user, **fields).memories if one.record.layer == "procedural"]


def outcome_of(skill, recalled):
    return next(one.outcome for one in inspect(recalled.trace).candidates if one.memory_id == skill.pk)


def arms_of(skill):
    return [[user for user in USERS if gets_canary(skill.pk, user, 50) == is_in] for is_in in (True, False)]


@pytest.fixture
def active(candidate):
    release.approve(skill=candidate, canary_percent=100, actor="rita")
    return candidate


@pytest.fixture
def trial(candidate, ask, run):
    """Play rounds of one task in each arm of a 50% canary, until told to stop."""
    release.approve(skill=candidate, canary_percent=50, actor="rita")
    pairs = zip(*arms_of(candidate), strict=False)

    def trial(canary, control, rounds):
        for _ in range(rounds):
            for user, outcome in zip(next(pairs), (canary, control), strict=True):
                run([], outcome, user=user, trace_id=ask(ASKS_FOR_A_REFUND, user=user).trace.pk)
        candidate.refresh_from_db()
        return candidate

    return trial


def test_a_candidate_reaches_no_agent_by_any_way(candidate, ask, find):
    assert given_to(ask, include_archived=True) == []
    assert find(ASKS_FOR_A_REFUND, include_archived=True) == []
    for change in (editing.restore, lambda **fields: editing.pin(pinned=True, **fields)):
        with pytest.raises(InvalidInput, match="only through review"):
            change(memory=candidate.memory, actor="test")


def test_an_active_skill_loads_for_its_task_within_the_procedural_budget(active, ask, find):
    recalled = ask(ASKS_FOR_A_REFUND)
    assert active.memory.text in recalled.context
    assert 0 < recalled.trace.budget["used"]["procedural"] <= 300
    assert recalled.trace.skills == [{"id": str(active.pk), "version": 1, "arm": "active", "trial": 0}]
    assert find(ASKS_FOR_A_REFUND) == [active.memory.text]
    assert given_to(ask, query="Explain photosynthesis") == given_to(ask, layers=["episodic"]) == []
    assert outcome_of(active, ask(ASKS_FOR_A_REFUND, budget_tokens=60)) == "over_budget"


def test_it_loads_only_for_an_agent_with_its_tools(active, ask):
    assert given_to(ask, tools=[*REFUND, "other"]) == [active.pk]
    for tools in (REFUND[:2], []):
        assert outcome_of(active, ask(ASKS_FOR_A_REFUND, tools=tools)) == "lacks_tools"


def test_it_is_withheld_from_a_neighbouring_task_that_runs_have_shown_to_be_another(active, ask, run):
    query = "I'd like to place my order again."
    assert given_to(ask, query=query) == [active.pk]
    run(["copy_order"], task="I'd like to place my order {order} again.", times=3)
    assert outcome_of(active, ask(query)) == "other_task"


def test_a_skill_written_by_hand_loads_by_its_trigger(workspace, ask):
    skill = write_skill(workspace=workspace, content=BY_HAND, actor="rita")
    release.approve(skill=skill, canary_percent=100, actor="rita")
    assert given_to(ask, query="I forgot my password") == [skill.pk]
    assert given_to(ask) == []


def test_a_new_version_goes_to_its_share_and_a_rollback_restores_the_old(workspace, active, ask):
    content = active.content.changed({"cautions": ["Ask first."]})
    second = write_skill(workspace=workspace, content=content, after=active, actor="rita")
    release.approve(skill=second, canary_percent=50, actor="rita")
    (inside, *_), (outside, *_) = arms_of(second)
    assert (given_to(ask, inside), given_to(ask, outside)) == ([second.pk], [active.pk])
    traced = ask(ASKS_FOR_A_REFUND, user=outside).trace.skills
    assert {(one["version"], one["arm"]) for one in traced} == {(2, "control"), (1, "active")}
    release.promote(skill=second, actor="rita")
    assert given_to(ask, outside) == [second.pk]
    release.rollback(skill=second, actor="omar", reason="Too slow.")
    assert given_to(ask, inside) == [active.pk]
    assert list(second.transitions.values_list("state", "actor", "reason"))[-1] == ("retired", "omar", "Too slow.")


def test_nobody_approves_words_that_they_have_not_seen(candidate):
    seen = candidate.memory.version
    edit_skill(skill=candidate, content=candidate.content.changed({"name": "Other"}), actor="omar")
    with pytest.raises(AlreadyDecided, match="changed since"):
        release.approve(skill=candidate, canary_percent=10, actor="rita", revision=seen)


def test_a_released_skill_is_not_edited_and_a_candidate_is_not_promoted(workspace, active):
    with pytest.raises(AlreadyDecided, match="Only a candidate"):
        edit_skill(skill=active, content=BY_HAND, actor="rita")
    with pytest.raises(AlreadyDecided, match="Canary"):
        release.promote(skill=write_skill(workspace=workspace, content=BY_HAND, actor="rita"), actor="rita")


def test_a_clearly_worse_canary_is_withdrawn_to_the_queue(trial, ask):
    skill = trial("failure", "success", rounds=9)
    assert (skill.state, release.compare(skill).verdict) == ("canary", CanaryVerdict.TOO_FEW)
    skill = trial("failure", "success", rounds=1)
    assert (skill.state, skill.transitions.last().reason) == ("candidate", "withdrawn")
    assert ReviewItem.objects.get(state="open").kind == "skill"
    assert given_to(ask, arms_of(skill)[0][0]) == []
    release.approve(skill=skill, canary_percent=50, actor="rita")
    assert release.compare(skill).canary.runs == 0


def test_a_clearly_better_canary_is_suggested_once_and_never_promoted_by_itself(trial):
    skill = trial("success", "failure", rounds=10)
    assert (skill.state, ReviewItem.objects.get(state="open").kind) == ("canary", "promotion")
    release.keep_testing(skill=skill, actor="rita")
    trial("success", "failure", rounds=1)
    assert not ReviewItem.objects.filter(state="open").exists()


def test_one_recall_is_credited_once(active, ask, run):
    run(user="ada", trace_id=ask(ASKS_FOR_A_REFUND).trace.pk, times=2)
    assert release.tally(active, "active").runs == 1


def test_a_share_is_stable_near_its_size_and_only_grows():
    users = [str(number) for number in range(5000)]
    small, large = ({user for user in users if gets_canary(UUID(int=7), user, share)} for share in (10, 30))
    assert 430 < len(small) < 570 and small < large


def test_one_unlucky_user_does_not_sink_a_canary():
    control = Tally.of([(1, 1)] * 32 + [(1, 0)] * 8)
    assert ArmComparison(Tally.of([(100, 0), *[(1, 1)] * 20]), control).verdict is CanaryVerdict.UNCLEAR
    assert ArmComparison(Tally.of([(1, 0)] * 100 + [(1, 1)] * 20), control).verdict is CanaryVerdict.WORSE


tallies = st.lists(st.integers(1, 30).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, n))), max_size=20).map(
    Tally.of
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(tallies, tallies)
def test_an_interval_holds_its_estimate_and_swapping_the_arms_mirrors_it(one, other):
    low, high = ArmComparison(one, other).interval
    assert -1 - 1e-9 <= low <= one.rate - other.rate <= high <= 1 + 1e-9
    assert ArmComparison(other, one).interval == pytest.approx((-high, -low))
