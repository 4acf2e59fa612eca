"""The odds that a candidate is of use. A score orders memories but has no absolute scale, so this is apart.

Both the request's odds and a candidate's are logistic in a few named factors, so that they can be explained and fitted.
"""

import math
import re
from collections.abc import Callable, Mapping

import numpy as np

from layers.core.policy import OddsWeights
from layers.language.terms import terms
from services.recall.candidates import Pool
from services.recall.keyword_search import Floats
from services.recall.query import Query

# What each factor of a request adds to the logit that any memory helps it. `python -m training odds` fits them.
REQUEST_WEIGHTS = {
    "base": -1.38,
    "general": -2.78,
    "task": 3.99,
    "many": 3.18,
    "past": 2.75,
    "need": 6.17,
    "meaning": 2.7,
    "dates": 3.49,
    "size": -0.54,
    "unknown_words": -0.58,
    "unknown_name": -1.47,
    "unknown_id": -2.69,
}
# A memory with nearly all of a request's words is worth a look, though a strange name may blind both models to it.
COVERED, LEAST_IF_COVERED = 0.9, 0.6
# A user's own facts bear on many of their tasks, but the workspace's knowledge only on those about this near to it.
NEAR_KNOWLEDGE = 0.4
# A softmax over the scores is calibrated at this sharpness.
SHARPNESS = 0.6
# A longer memory needs higher odds in step with its length, up to an even chance.
USUAL_TOKENS, MOST_NEEDED = 60, 0.5

# Any term with a digit that is no year, date, time or ordinal. It only lowers odds, so it is looser than `ids_in`.
_LIKE_AN_ID = re.compile(r"(?!(?:19|20)\d\d$|\d+(?:st|nd|rd|th|[ap]m)$|\d{1,4}(?:[-./:]\d{1,4}){1,2}$)(?=.*\d).{3,}")


def request_factors(query: Query, pool: Pool, signals: Mapping[str, Floats]) -> dict[str, float]:
    """Measure the factors of `REQUEST_WEIGHTS` for one request."""
    held = {term: pool.words.is_held(place) for place, term in enumerate(query.terms)}
    unknown = sum(share for is_held, share in zip(held.values(), pool.words.shares, strict=False) if not is_held)
    unknown = float(unknown) if any(held.values()) else 1.0
    names = [its for name in query.entities if (its := [term for term in terms(name) if term.isalpha()])]
    has_unknown_name = any(not any(held.get(term, True) for term in its) for its in names)
    best, wants = {name: float(column.max(initial=0)) for name, column in signals.items()}, query.wants
    # An encrypted memory has no words to look up, so beside one no word is known to be new.
    in_the_clear = float(not any(row.is_encrypted for row in pool.rows))
    covered = best["coverage"] if in_the_clear else max(best["coverage"], best["meaning"])
    asks = 1 - wants.task - wants.general
    return {
        "base": 1.0,
        "general": 0.0 if query.speakers else wants.general * (1 - covered),
        "task": wants.task,
        "many": wants.many,
        "past": wants.past,
        "need": best["need"],
        "meaning": best["meaning"],
        "dates": best["dates"],
        "size": math.log10(max(pool.memories, 1)),
        "unknown_words": in_the_clear * asks * unknown,
        "unknown_name": in_the_clear * (1 - wants.task) * has_unknown_name,
        "unknown_id": in_the_clear
        * (any(_LIKE_AN_ID.fullmatch(term) and not is_held for term, is_held in held.items())),
    }


def of_request(query: Query, pool: Pool, signals: Mapping[str, Floats]) -> float:
    """Return the odds that any memory helps the request."""
    factors = request_factors(query, pool, signals)
    fitted = of_factors({name: weight * factors[name] for name, weight in REQUEST_WEIGHTS.items()})
    return max(fitted, LEAST_IF_COVERED) if signals["coverage"].max(initial=0) >= COVERED else fitted


def measure_factors(query: Query, pool: Pool, signals: Mapping[str, Floats], of_any: float) -> dict[str, Floats]:
    """Measure the candidates' factors that do not depend on the ranking's weights, a column for each."""
    ones = np.ones(len(pool.rows))
    nearness = np.array([max(row.best_cosine, row.need) for row in pool.rows]) + signals["coverage"]
    is_knowledge = np.array([row.is_knowledge for row in pool.rows])
    return {
        "base": ones,
        "request": ones * math.log(max(of_any, 0.001)),
        "many": ones * query.wants.many,
        "size": ones * math.log10(max(pool.memories, 1)),
        "card": signals["card"],
        "far_knowledge": is_knowledge * np.clip(1 - nearness / NEAR_KNOWLEDGE, 0, 1),
    }


def of_scores(scores: Floats) -> dict[str, Floats]:
    """Measure the factors that say how each candidate fares against the others."""
    places = np.argsort(np.argsort(-scores, kind="stable"))
    return {"share": SHARPNESS * scores - np.logaddexp.reduce(SHARPNESS * scores), "place": np.log1p(places)}


def weighted(factors: Mapping[str, Floats], scores: Floats, weights: OddsWeights) -> Callable[[int], dict[str, float]]:
    """Return a function that gives, for the candidate at a place, what each factor adds to its logit."""
    columns = {**factors, **of_scores(scores)}
    table = np.column_stack([column * getattr(weights, name) for name, column in columns.items()]).round(2)
    return lambda place: {name: part for name, part in zip(columns, table[place].tolist(), strict=True) if part}


def of_factors(parts: Mapping[str, float]) -> float:
    """Turn the parts of a logit into odds from 0 to 1."""
    return round((1 + math.tanh(sum(parts.values()) / 2)) / 2, 3)


def needed(least_odds: float, tokens: int) -> float:
    """Return the odds that a memory of this length needs in order to load."""
    return round(max(least_odds, min(least_odds * tokens / USUAL_TOKENS, MOST_NEEDED)), 3)
