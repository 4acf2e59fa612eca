"""What the judge's odds lead to, by what the reader saw. The odds are given, so no model runs."""

from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from layers.core.policy import CardSettings
from layers.language.model_io import JudgeOdds
from layers.language.statements.claim import Claim
from layers.semantic.comparison import Link, Rules, verdicts
from layers.semantic.reconciling import Held, reconcile
from layers.semantic.statements import Statement

NOW, ADA = datetime.now(UTC), uuid4()


def stated(text, value, attribute="does", kind="profile"):
    claim = Claim(text, attribute=attribute, value=value)
    return Statement(claim=claim, kind=kind, at=NOW, said_on=NOW.date(), about_id=ADA)


def read_as(statement, **seen):
    return replace(statement, claim=replace(statement.claim, **seen))


def held(*statements):
    return [Held(one.claim.value, one) for one in statements]


OLD = stated("I row on Sundays", "row")
NEW = stated("Sundays are for the allotment", "allotment")
ALLERGY = stated("I react to kiwi", "kiwi", attribute="allergy", kind="constraint")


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
        (OLD, {"only_ends": True}, {"replaces": 0.99}, None),
        (OLD, {"only_ends": True, "marker": "change"}, {"replaces": 0.95}, Link.REPLACES),
    ],
)
def test_the_judge_needs_higher_odds_where_the_reader_sees_no_change_or_more_is_at_stake(old, seen, odds, expected):
    assert link(old, read_as(NEW, **seen), **odds) is expected


@pytest.mark.parametrize(("others", "ended"), [(0.8, ["row"]), (0.97, ["row", "swim"])])
def test_a_change_ends_a_second_card_only_if_the_judge_is_sure(others, ended):
    swim = stated("I swim at the lido", "swim")
    odds = {OLD.claim.text: JudgeOdds(0.98, 0, 0, 0.02), swim.claim.text: JudgeOdds(others, 0, 0, 1 - others)}
    rules = Rules(lambda pairs: [odds[old] for old, _ in pairs], None, {}, CardSettings())
    plan = reconcile(read_as(NEW, marker="change"), held(OLD, swim), rules)
    assert ([card for card, _ in plan.replaces], plan.disputes) == (ended, [])


@pytest.mark.parametrize(
    ("odds_of_both", "disputed"), [((0.45, 0.4), ["row"]), ((0.98, 0.45), []), ((0.6, 0.55), ["row", "swim"])]
)
def test_at_under_even_odds_a_change_disputes_only_the_likeliest_card(odds_of_both, disputed):
    cards = [read_as(one, attribute="details") for one in (OLD, stated("I swim", "swim"))]
    odds = {card.claim.text: JudgeOdds(its, 0, 0, 1 - its) for card, its in zip(cards, odds_of_both, strict=True)}
    rules = Rules(lambda pairs: [odds[old] for old, _ in pairs], None, {}, CardSettings())
    new = read_as(NEW, marker="change", attribute="details")
    assert reconcile(new, held(*cards), rules).disputes == disputed
