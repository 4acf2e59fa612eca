from math import log2

import pytest

from services.evaluation.scores import mean_with_interval, score, summarise


def test_scores_are_those_of_the_textbook():
    scores = score(expected=[{"a", "A"}, {"b"}, {"c"}], ranks=[2, 7, 11], forbidden={"x"}, loaded="Axyz", tokens=90)
    assert scores == pytest.approx(
        {
            "in_prompt": 1 / 3,
            "recall_at_1": 0,
            "recall_at_5": 1 / 3,
            "recall_at_10": 2 / 3,
            "mrr": 1 / 2,
            "ndcg": (1 / log2(3) + 1 / log2(8)) / (1 + 1 / log2(3) + 1 / log2(4)),
            "precision": 1 / 4,
            "kept_out": 0,
            "tokens": 90,
        },
        abs=1e-6,
    )


def test_two_answers_in_one_place_do_not_beat_the_ideal():
    assert score(expected=[{"a"}, {"a"}], ranks=[1, 1], forbidden=(), loaded="a", tokens=9)["ndcg"] == 1


def test_a_question_that_only_forbids_does_not_dilute_recall():
    forbidding = score(expected=[], ranks=[], forbidden={"x"}, loaded=(), tokens=0)
    figures = summarise([forbidding, score(expected=[{"a"}], ranks=[1], forbidden=(), loaded="a", tokens=10)])
    assert [(figures[name].value, figures[name].count) for name in ("in_prompt", "kept_out", "tokens")] == [
        *((1, 1), (1, 1), (5, 2))
    ]


def test_five_passes_are_no_certainty():
    figure = summarise([{"in_prompt": 1}] * 5)["in_prompt"]
    assert (figure.low, figure.high) == pytest.approx((0.5655, 1), abs=1e-3)


def test_a_mean_has_students_interval():
    figure = mean_with_interval([1, 2, 3, 4, 5])
    assert (figure.low, figure.high) == pytest.approx((1.037, 4.963), abs=1e-3)
