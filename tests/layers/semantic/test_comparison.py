"""What the judge's odds lead to, by what the reader saw. The odds are given, so no model runs."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from layers.core.policy import CardSettings
from layers.language.model_io import JudgeOdds
from layers.semantic.comparison import Fact, Link, Rules, verdicts
from layers.semantic.reconciling import Held, reconcile

OLD = Fact("I row on Sundays", "ada", "user", "profile", "does", "row", 1, "", "")
NEW = replace(OLD, text="Sundays are for the allotment", value="allotment")
ALLERGY = replace(OLD, text="I react to kiwi", kind="constraint", attribute="allergy", value="kiwi")


def link(old, new, replaces=0.0, conflicts=0.0):
    odds = JudgeOdds(replaces, conflicts, 0, 1 - replaces - conflicts)
    return verdicts([(old, new)], Rules(lambda pairs: [odds], None, {}, CardSettings()))[0].link


@pytest.mark.parametrize(
    ("old", "seen", "odds", "expected"),
    [
        (OLD, {"marker": "change"}, {"replaces": 0.75}, Link.REPLACES),
        (OLD, {"marker": "change"}, {"replaces": 0.6}, Link.UNSURE),
        (OLD, {"marker": "change"}, {"replaces": 0.2}, None),
        (ALLERGY, {"marker": "change"}, {"replaces": 0.85}, Link.UNSURE),
        (ALLERGY, {"marker": "change"}, {"replaces": 0.95}, Link.REPLACES),
        (OLD, {}, {"replaces": 0.85}, None),
        (OLD, {}, {"replaces": 0.95}, Link.REPLACES),
        (OLD, {}, {"conflicts": 0.6}, None),
        (OLD, {}, {"conflicts": 0.75}, Link.UNSURE),
        (OLD, {}, {"conflicts": 0.95}, Link.CLASH),
        (OLD, {"is_doubtful": True}, {"replaces": 0.99}, None),
        (OLD, {"is_doubtful": True, "marker": "change"}, {"replaces": 0.95}, Link.REPLACES),
    ],
)
def test_the_judge_needs_higher_odds_where_the_reader_sees_no_change_or_more_is_at_stake(old, seen, odds, expected):
    assert link(old, replace(NEW, **seen), **odds) is expected


@pytest.mark.parametrize(("others", "ended"), [(0.8, ["row"]), (0.97, ["row", "swim"])])
def test_a_change_ends_a_second_card_only_if_the_judge_is_sure(others, ended):
    swim, now = replace(OLD, text="I swim at the lido", value="swim"), datetime.now(UTC)
    odds = {OLD.text: JudgeOdds(0.98, 0, 0, 0.02), swim.text: JudgeOdds(others, 0, 0, 1 - others)}
    rules = Rules(lambda pairs: [odds[old] for old, _ in pairs], None, {}, CardSettings())
    plan = reconcile(replace(NEW, marker="change"), now, [Held(one.value, one, now) for one in (OLD, swim)], rules)
    assert ([card for card, _ in plan.replaces], plan.disputes) == (ended, [])


@pytest.mark.parametrize(
    ("odds_of_both", "disputed"), [((0.45, 0.4), ["row"]), ((0.98, 0.45), []), ((0.6, 0.55), ["row", "swim"])]
)
def test_at_under_even_odds_a_change_disputes_only_the_likeliest_card(odds_of_both, disputed):
    cards, now = (
        [replace(one, attribute="details") for one in (OLD, replace(OLD, text="I swim", value="swim"))],
        datetime.now(UTC),
    )
    odds = {card.text: JudgeOdds(its, 0, 0, 1 - its) for card, its in zip(cards, odds_of_both, strict=True)}
    rules = Rules(lambda pairs: [odds[old] for old, _ in pairs], None, {}, CardSettings())
    new = replace(NEW, marker="change", attribute="details")
    assert reconcile(new, now, [Held(one.value, one, now) for one in cards], rules).disputes == disputed
