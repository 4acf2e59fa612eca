from uuid import uuid4

import pytest

from services.evaluation.comparing import Pair, RunComparison, find_drop
from services.evaluation.models import Evaluation, GoldenQuestion, Result


def result(question, verdict=None):
    miss = verdict and {"verdict": verdict, "words": {"en": ["", ""]}}
    answer = {"expectation": 1, "rank": None, "loaded": not verdict, "miss": miss}
    return Result(question=question, scores={"in_prompt": float(not verdict)}, answers=[answer])


def drop(*, kept=0, lost=0, gained=0, verdict="below_threshold"):
    moves = [(None, None)] * kept + [(None, verdict)] * lost + [("below_threshold", None)] * gained
    pairs = [
        Pair(*(result(question, side) for side in move)) for move in moves for question in [GoldenQuestion(uuid4())]
    ]
    return find_drop(RunComparison(Evaluation(policy_version=1), Evaluation(policy_version=1), pairs))


@pytest.mark.parametrize(
    "moves",
    [
        {},
        {"kept": 9, "lost": 1},
        {"kept": 90, "lost": 7, "gained": 4},
        {"kept": 1000, "lost": 10},
        {"kept": 9, "lost": 1, "verdict": "expired"},
        {"gained": 20},
    ],
)
def test_churn_and_trifles_are_no_drop(moves):
    assert drop(**moves) is None


@pytest.mark.parametrize(
    "moves", [{"kept": 94, "lost": 6}, {"kept": 80, "lost": 16, "gained": 4}, {"kept": 2, "lost": 2}]
)
def test_a_fall_beyond_chance_is_a_drop_and_so_is_a_steep_one_in_a_small_set(moves):
    assert (drop(**moves).reasons, len(drop(**moves).questions)) == (["fell"], moves["lost"])


def test_one_answer_taken_out_is_a_drop_whatever_else_was_gained():
    found = drop(kept=500, lost=1, gained=30, verdict="forgotten")
    assert (found.reasons, found.causes) == (["taken_out"], {"forgotten": 1})
