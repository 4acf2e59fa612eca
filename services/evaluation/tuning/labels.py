"""Turning a workspace's own labels into examples, and those into the settings that should change."""

import hashlib
import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import fmean

import numpy as np
import scipy  # its slow submodules load at first use
from django.db.models import QuerySet

from layers.core.models import EndUser, Feedback, Sensitivity, Trace, Workspace
from layers.core.models.encryption import keyed_digest
from layers.core.policy import HEAVIEST_WEIGHT, OddsWeights, Policy, Weights, changed_policy
from layers.core.policy_drafts import nested
from services.evaluation import golden
from services.evaluation.benchmark import SIGNALS, example_of
from services.evaluation.fitting import Example, accuracy, calibrate, fit, is_labelled, merit
from services.evaluation.models import GoldenQuestion
from services.recall.keyword_search import Floats
from services.recall.query import is_gated
from services.recall.replay import ask_of
from services.recall.request import Ask

# --- Examples from golden questions and from feedback

GOLDEN, FEEDBACK = "golden", "feedback"
MOST_OF_EACH = 1000
HELPFUL, IRRELEVANT = Feedback.Verdict.HELPFUL, Feedback.Verdict.IRRELEVANT


def judged_turns(workspace: Workspace) -> QuerySet[Trace]:
    """Select the turns in which one memory was judged helpful and another irrelevant.

    Only loaded memories get a verdict, so one verdict alone would just echo the ranking that loaded it.
    """
    given = Feedback.objects.filter(workspace=workspace)
    helped, missed = (given.filter(verdict=verdict).values("trace") for verdict in (HELPFUL, IRRELEVANT))
    return Trace.objects.filter(workspace=workspace, pk__in=helped).filter(pk__in=missed)


def labelled(workspace: Workspace) -> list[tuple[str, str]]:
    """List the source and id of each labelled question, the latest of each source only."""
    sources = {GOLDEN: GoldenQuestion.objects.filter(workspace=workspace), FEEDBACK: judged_turns(workspace)}
    return [
        (source, str(pk))
        for source, rows in sources.items()
        for pk in rows.order_by("-pk").values_list("pk", flat=True)[:MOST_OF_EACH]
    ]


def example_for(source: str, pk: str, policy: Policy) -> Example | None:
    """Make the example of one labelled question. Its group is its user, a colon and a hash of its words.

    Return None if it has gone, or if no weights could change its result.
    """
    example = _of_golden(pk, policy) if source == GOLDEN else _of_turn(pk, policy)
    return example if example and example.is_telling else None


def packed(example: Example) -> bytes:
    """Write an example as bytes, for `FitCase.measured`."""
    wanted = np.array(example.wanted, dtype=np.bool_).reshape(-1, len(example.signals))
    np.savez_compressed(
        buffer := io.BytesIO(),
        group=example.group,
        signals=example.signals.astype(np.float32),
        factors=example.factors.astype(np.float32),
        wanted=wanted,
        unwanted=example.unwanted,
        judged_only=example.judged_only,
    )
    return buffer.getvalue()


def unpacked(stored: bytes) -> Example:
    with np.load(io.BytesIO(stored)) as parts:
        signals, wanted = parts["signals"].astype(np.float64), list(parts["wanted"])
        factors = parts["factors"].astype(np.float64)
        return Example(str(parts["group"]), signals, wanted, parts["unwanted"], bool(parts["judged_only"]), factors)


def _of_golden(pk: str, policy: Policy) -> Example | None:
    question = GoldenQuestion.objects.select_related("workspace", "end_user").filter(pk=pk).first()
    if question is None or is_gated(question.query, question.end_user.speakers):
        return None
    ask, answers = golden.ask_for(question), golden.answers_of(question)
    example = example_of(ask, question.end_user, policy, wanted=answers.expected, unwanted=answers.forbidden)
    return replace(example, group=_group(question.end_user, ask))


def _of_turn(pk: str, policy: Policy) -> Example | None:
    trace = Trace.objects.select_related("workspace", "end_user").filter(pk=pk).first()
    if trace is None or trace.gate != Trace.Gate.PASSED:
        return None
    ask, verdicts = replace(ask_of(trace), stored_by=trace.created_at), trace.feedback.all()
    wanted = [{one.memory_id} for one in verdicts if one.verdict == HELPFUL]
    unwanted = {one.memory_id for one in verdicts if one.verdict == IRRELEVANT}
    example = example_of(ask, trace.end_user, policy, wanted=wanted, unwanted=unwanted, judged_only=True)
    return replace(example, group=_group(trace.end_user, ask))


def _group(end_user: EndUser, ask: Ask) -> str:
    """Name a question's group, so that one asked twice, or both golden and judged, is not on both sides of a split."""
    words = golden.question_words(ask.completed_as or ask.query)
    digest = hashlib.sha256(words.encode()).hexdigest()[:12]
    return (
        f"{end_user.pk}:{keyed_digest(int(digest, 16), end_user.pk) if ask.sensitivity == Sensitivity.HIGH else digest}"
    )


# --- The settings that should change, and what that would gain

FOLDS = 5
# Labels come from turns, and a turn adds to the use of what it loads. That would pass for a sign of relevance.
UNFITTED = [SIGNALS.index("use")]
LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Gain:
    """A change in the mean of a score from 0 to 1, with a 95% interval for the difference."""

    before: float
    after: float
    low: float
    high: float
    better: int
    worse: int

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def is_real(self) -> bool:
        """Whether it is both beyond chance and large enough to matter."""
        return self.low > 0 and self.change >= LEAST_GAIN


def refit(examples: Sequence[Example], policy: Policy) -> dict[str, float]:
    """Fit the ranking's weights, and return those that change by dotted name."""
    return _changes("weights", policy.weights, _fit(examples, policy))


def refit_odds(examples: Sequence[Example], policy: Policy) -> dict[str, float]:
    """Fit the weights of the odds under this policy's ranking, and return those that change by dotted name."""
    return _changes("odds", policy.odds, calibrate(examples, vector_of(policy.weights), vector_of(policy.odds)))


def held_out(
    examples: Sequence[Example], policy: Policy, *, between_fits: Callable[[], None] = lambda: None
) -> dict[str, Floats]:
    """Return, for each group, weights that were fitted without it."""
    weights: dict[str, Floats] = {}
    for left_out, others in _folds(examples):
        weights |= dict.fromkeys(left_out, _fit(others, policy))
        between_fits()
    return weights


def gain_of(examples: Sequence[Example], policy: Policy, unseen: dict[str, Floats]) -> Gain:
    """Measure the gain in `merit` of the weights from `held_out`."""
    start = vector_of(policy.weights)
    return _gain(examples, [merit(one, start) for one in examples], [merit(one, unseen[one.group]) for one in examples])


def gain_of_odds(examples: Sequence[Example], policy: Policy) -> Gain | None:
    """Measure the gain in `accuracy` on groups that the fit left out. None if no example says what was of use."""
    if not (known := [example for example in examples if is_labelled(example)]):
        return None
    weights, start, unseen = vector_of(policy.weights), vector_of(policy.odds), dict[str, Floats]()
    for left_out, others in _folds(known):
        unseen |= dict.fromkeys(left_out, calibrate(others, weights, start))
    before = [accuracy(one, weights, start) for one in known]
    return _gain(known, before, [accuracy(one, weights, unseen[one.group]) for one in known])


def with_odds(
    examples: Sequence[Example], policy: Policy, changes: dict[str, float], gain: Gain
) -> tuple[dict[str, float], Gain | None]:
    """Add the odds' changes to the ranking's if they are a real gain. A ranking that is none then stays as it is."""
    sound = changes if gain.is_real else {}
    ranked = changed_policy(policy, nested(sound))
    of_odds = gain_of_odds(examples, ranked)
    return sound | refit_odds(examples, ranked) if of_odds and of_odds.is_real else changes, of_odds


def vector_of(section: Weights | OddsWeights) -> Floats:
    return np.array(list(section.model_dump().values()))


def _folds(examples: Sequence[Example]) -> Iterator[tuple[set[str], list[Example]]]:
    """Yield each fold's groups, with the examples of all the other groups."""
    groups = [group for group, _ in Counter(example.group for example in examples).most_common()]
    for left_out in (set(groups[fold::FOLDS]) for fold in range(min(FOLDS, len(groups)))):
        yield left_out, [one for one in examples if one.group not in left_out]


def _gain(examples: Sequence[Example], before: Sequence[float], after: Sequence[float]) -> Gain:
    """Sum up the changes.

    A group's questions tend to move together, so the interval counts groups; one says nothing.
    """
    changes = [new - old for old, new in zip(before, after, strict=True)]
    mean = fmean(changes)
    surprises: dict[str, float] = defaultdict(float)
    for example, change in zip(examples, changes, strict=True):
        surprises[example.group] += change - mean
    reach = 2.0
    if (groups := len(surprises)) > 1:
        error = sqrt(groups / (groups - 1) * sum(each**2 for each in surprises.values())) / len(examples)
        reach = float(scipy.special.stdtrit(groups - 1, 0.975)) * error
    better, worse = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
    return Gain(fmean(before), fmean(before) + mean, max(mean - reach, -1), min(mean + reach, 1), better, worse)


def _fit(examples: Sequence[Example], policy: Policy) -> Floats:
    return fit(examples, vector_of(policy.weights), vector_of(Weights()), unfitted=UNFITTED)


def _changes(prefix: str, section: Weights | OddsWeights, fitted: Floats) -> dict[str, float]:
    return {
        f"{prefix}.{name}": float(np.clip(new, -HEAVIEST_WEIGHT, HEAVIEST_WEIGHT))
        for (name, old), new in zip(section, fitted, strict=True)
        if new != old
    }
