"""Fitting the default weights of the odds to the example histories. Django must be set up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from layers.core.models import EndUser
from layers.core.policy import Policy
from layers.core.sql import lookups
from services.evaluation.benchmark import examples_of, load_history, scratch_workspace, zoned
from services.evaluation.fitting import FACTORS, calibrate, regress
from services.evaluation.suites import History
from services.evaluation.tuning.labels import vector_of
from services.recall import odds
from services.recall.keyword_search import Floats
from services.recall.ranking import measure
from services.recall.request import Ask, Stopwatch
from training.example_files import EXAMPLES
from training.histories import read_histories

CAUTION = 0.05


def print_defaults() -> None:
    paths = sorted(EXAMPLES.glob("histories/*.txt"))
    histories = [History.model_validate(one) for path in paths for one in read_histories(path)]
    with scratch_workspace() as workspace:
        end_users = [load_history(workspace, str(number), history) for number, history in enumerate(histories)]
        for title, weights in fitted(list(zip(histories, end_users, strict=True))).items():
            print(title, *(f"    {name}: {weight:g}" for name, weight in weights.items()), sep="\n")


def fitted(loaded: Sequence[tuple[History, EndUser]]) -> dict[str, dict[str, float]]:
    examples = [example for history, end_user in loaded for example in examples_of(history, end_user, Policy())]
    requests = np.array([row for history, end_user in loaded for row in _requests(history, end_user)])
    answered = np.array([bool(question.evidence) for history, _ in loaded for question in history.questions])
    of_requests = regress(requests, answered, np.zeros(requests.shape[1]), caution=CAUTION)

    is_request = np.array(FACTORS) == "request"
    examples = [
        replace(example, factors=np.where(is_request, -np.logaddexp(0, -logit), example.factors))
        for example, logit in zip(examples, requests @ of_requests, strict=True)
    ]
    of_factors = calibrate(examples, vector_of(Policy().weights), np.zeros(len(FACTORS)), caution=CAUTION)
    return {
        "odds.REQUEST_WEIGHTS": _named(list(odds.REQUEST_WEIGHTS), of_requests),
        "policy.OddsWeights": _named(FACTORS, of_factors),
    }


@lookups()
def _requests(history: History, end_user: EndUser) -> list[list[float]]:
    rows = []
    for question in history.questions:
        ask = Ask(
            workspace=end_user.workspace, user_id=end_user.external_id, query=question.query, at=zoned(question.at)
        )
        measured = measure(ask, end_user, Policy(), Stopwatch())
        factors = odds.request_factors(measured.query, measured.pool, measured.signals)
        rows.append([factors[name] for name in odds.REQUEST_WEIGHTS])
    return rows


def _named(names: Sequence[str], weights: Floats) -> dict[str, float]:
    return dict(zip(names, weights.tolist(), strict=True))
