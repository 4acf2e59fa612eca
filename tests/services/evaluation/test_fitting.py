from dataclasses import replace

import numpy as np

from layers.core.policy import Policy, Weights, changed_policy
from layers.core.policy_drafts import nested
from services.evaluation.benchmark import SIGNALS
from services.evaluation.fitting import FACTORS, Example, fit, merit
from services.evaluation.tuning.labels import gain_of, gain_of_odds, held_out, refit, vector_of, with_odds
from services.recall import odds

NONE = np.zeros(20, dtype=bool)


def only(place):
    return np.arange(20) == place


def questions(count, best=lambda table: table[:, 0].argmax(), columns=3):
    """Two signals vary between the candidates, and the others do not."""
    random = np.random.default_rng(0)
    tables = [np.column_stack([random.random((20, 2)), np.ones((20, columns - 2))]) for _ in range(count)]
    return [Example(str(n), table, [only(best(table))], NONE) for n, table in enumerate(tables)]


def test_a_fit_finds_the_telling_signal_and_leaves_a_silent_one_alone():
    examples, start = questions(40), np.array([0.0, 3.0, 5.123])
    weights = fit(examples, start, start)
    assert np.mean([merit(example, weights) for example in examples]) > 0.9
    assert weights[2] == 5.123


def test_a_rejected_weight_returns_to_its_default_and_a_silent_one_keeps_what_somebody_set():
    weights = fit(questions(40), np.array([-900.0, 0.0, 5.0]), np.array([8.0, 0.0, 1.0]))
    assert (weights[0] >= 8, weights[2]) == (True, 5.0)


def test_one_odd_question_moves_nothing():
    (odd,), start = questions(1, lambda table: table[:, 1].argmax()), np.array([8.0, 0.0, 1.0])
    assert list(fit([odd], start, start)) == list(start)


def test_a_forbidden_memory_alone_teaches_what_to_rank_down():
    examples = [replace(one, wanted=[], unwanted=one.wanted[0]) for one in questions(60)]
    start = np.array([4.0, 1.0, 0.0])
    weights = fit(examples, start, start)
    assert np.mean([merit(example, weights) - merit(example, start) for example in examples]) > 0.4


def test_feedback_says_nothing_of_the_candidates_that_got_none():
    scores = np.arange(20.0)[:, None]
    judged = Example("", scores, [only(5)], only(4), judged_only=True)
    assert (merit(judged, np.ones(1)), merit(judged, -np.ones(1)), merit(judged, np.zeros(1))) == (1, 0.5, 0.5)
    assert not replace(judged, unwanted=NONE).is_telling


def judged_turns(count, *, helps):
    """Verdicts on the four best of each turn, whose order is right whichever way."""
    signals, factors = np.zeros((20, len(SIGNALS))), np.zeros((20, len(FACTORS)))
    signals[:, 0], factors[:, FACTORS.index("base")] = -np.arange(20) / 10, 1
    places = np.arange(20)
    unwanted = (places >= helps) & (places < 4)
    return [Example(str(n), signals, list(map(only, range(helps))), unwanted, True, factors) for n in range(count)]


def test_verdicts_move_the_odds_toward_what_helped_and_leave_a_sound_ranking_alone():
    def odds_of_the_third(policy):
        scores = examples[0].signals @ vector_of(policy.weights)
        return odds.of_factors(odds.weighted({"base": np.ones(20)}, scores, policy.odds)(2))

    examples, live = judged_turns(40, helps=3), Policy()
    changes, gain = with_odds(examples, live, {}, gain_of(examples, live, held_out(examples, live)))
    assert gain.is_real and all(name.startswith("odds.") for name in changes)
    assert odds_of_the_third(live) < 0.3 < 0.6 < odds_of_the_third(changed_policy(live, nested(changes)))


def test_golden_questions_say_nothing_of_the_odds():
    assert gain_of_odds(questions(30, columns=len(SIGNALS)), Policy()) is None


def test_labels_that_are_noise_show_no_real_gain():
    examples = questions(60, lambda table: 0, len(SIGNALS))
    assert not gain_of(examples, Policy(), held_out(examples, Policy())).is_real


def test_a_gain_is_measured_only_on_groups_that_the_fit_did_not_see():
    """One user's labels contradict the weights, and nobody else's say anything."""
    own = [replace(one, group="ada") for one in questions(40, lambda table: table[:, 1].argmax(), len(SIGNALS))]
    examples, policy = [*own, replace(own[0], group="bo", wanted=[NONE])], Policy(weights=Weights())
    assert refit(examples, policy)
    assert gain_of(examples, policy, held_out(examples, policy)).change == 0
