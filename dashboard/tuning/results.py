"""What the latest fit came to, and whether the draft helps."""

from dataclasses import dataclass, field

from django.utils.translation import gettext, ngettext

from dashboard.display import signed
from dashboard.evaluation.scores import Score
from layers.core.models import Job, PolicyFit, Workspace
from layers.core.policy import Policy, policy_of
from layers.core.policy_drafts import changes_between
from services.evaluation.comparing import MetricDifference, Pair, RunComparison, compare
from services.evaluation.models import Evaluation, GoldenQuestion
from services.evaluation.scores import MeanScore, Metric
from services.evaluation.tuning.jobs import (
    FEWEST_QUESTIONS,
    FitReport,
    is_about,
    is_adopted,
    latest_fit,
    latest_trial,
    report_of,
)
from services.evaluation.tuning.labels import Gain


@dataclass(frozen=True)
class TuningFinding:
    """An answer in words, which comes before its figures."""

    tone: str
    headline: str
    detail: str = ""


# --- The latest fit


@dataclass(frozen=True)
class Fit:
    row: PolicyFit
    finding: TuningFinding
    report: FitReport | None = None
    adopted: bool = False

    @property
    def under_way(self) -> bool:
        return self.row.job.state in Job.OPEN_STATES


def fit_of(workspace: Workspace) -> Fit | None:
    """The latest fit and how it stands. None if there is none, or the policy that it set out from has been replaced."""
    row = latest_fit(workspace)
    if row is None:
        return None
    if report := report_of(row):
        current = report.policy_version == workspace.policy_version
        return Fit(row, _finding(report), report, is_adopted(workspace, report)) if current else None
    if row.job.state == Job.State.FAILED:
        return Fit(row, TuningFinding("bad", gettext("The fit failed"), row.job.error))
    progress = {"done": row.job.counts.get("questions", 0), "all": row.cases.count()}
    return Fit(
        row, TuningFinding("accent", gettext("Fitting"), gettext("%(done)d of %(all)d questions are read.") % progress)
    )


def _finding(report: FitReport) -> TuningFinding:
    if report.gain is None:
        detail = gettext(
            "A fit needs %(needed)d different questions that say something about ranking. It found %(found)d."
        )
        counts = {"needed": FEWEST_QUESTIONS, "found": report.questions}
        return TuningFinding("warning", gettext("Too few labels"), detail % counts)
    of_odds = report.gain_of_odds if report.gain_of_odds and report.gain_of_odds.is_real else None
    told = gettext("On turns that they did not train on, the odds' accuracy goes from %(before).3f to %(after).3f.")
    if report.helps and report.gain.is_real:
        detail = " ".join([_gain_in_words(report.gain), *([told % vars(of_odds)] if of_odds else [])])
        return TuningFinding("good", gettext("The fitted weights rank better"), detail)
    if report.helps and of_odds:
        return TuningFinding("good", gettext("The fitted odds tell better what is of use"), told % vars(of_odds))
    if not report.changes:
        return TuningFinding("", gettext("No real gain"), gettext("The labels give no reason to move any weight."))
    return TuningFinding("", gettext("No real gain"), _gain_in_words(report.gain))


def _gain_in_words(gain: Gain) -> str:
    told = gettext(
        "On questions that it did not train on, the ranking score goes from %(before).3f to %(after).3f: "
        "%(change)s, with an interval of %(low)s to %(high)s."
    )
    changes = {"change": signed(gain.change), "low": signed(gain.low), "high": signed(gain.high)}
    return told % {"before": gain.before, "after": gain.after, **changes}


# --- The draft's trial

# The weightiest first. The others move with these.
JUDGED = (Metric.KEPT_OUT, Metric.IN_PROMPT, Metric.RECALL_AT_10, Metric.NDCG, Metric.PRECISION)
# The other settings act as memories are written or in `/context`, so asking again shows nothing of them.
READ_BY_RECALL = (
    *("budget.", "weights.", "odds.", "threshold."),
    *("agents_share_memories", "skills.least_similarity"),
)
LISTED = 10


@dataclass(frozen=True)
class MetricLine:
    label: str
    live: str
    draft: str
    change: str
    interval: str
    tone: str


@dataclass(frozen=True)
class Moved:
    question: GoldenQuestion
    how: str


@dataclass(frozen=True)
class Movers:
    """The questions that got worse, or those that got better."""

    heading: str
    tone: str
    count: int
    listed: list[Moved]


@dataclass(frozen=True)
class DraftTrial:
    finding: TuningFinding
    run: Evaluation | None = None
    under_way: bool = False
    settled: bool = False
    """It has finished, and is about this very draft."""
    failed: Job | None = None
    earlier: TuningFinding | None = None
    """What a result that is out of date had found."""
    lines: list[MetricLine] = field(default_factory=list)
    movers: list[Movers] = field(default_factory=list)


def trial_of(workspace: Workspace, draft: Policy, *, questions: int) -> DraftTrial:
    """Whether the draft helps, by its latest evaluation against the live policy, or why that is not known."""
    if not questions:
        detail = gettext("This workspace has no golden questions. Make some from turns, or upload a file of them.")
        return DraftTrial(TuningFinding("warning", gettext("There is nothing to evaluate the draft on"), detail))
    run = latest_trial(workspace)
    current = run is not None and is_about(run, workspace, draft)
    if run is None or run.baseline is None or not (current or (run.finished_at and run.baseline.finished_at)):
        detail = gettext("Evaluating asks every golden question under both policies. Agents notice nothing.")
        return DraftTrial(TuningFinding("", gettext("This draft has not been evaluated"), detail))
    if not (run.finished_at and run.baseline.finished_at):
        return _unfinished([run.baseline, run], questions)
    comparison = compare(run.baseline, run)
    found, lines, movers = _verdict(comparison), [*map(_line, comparison.differences.values())], _movers(comparison)
    if current:
        return DraftTrial(found, run, settled=bool(lines), lines=lines, movers=movers)
    if run.policy_version == workspace.policy_version:
        headline = gettext("The result below is for an older draft")
    else:
        headline = gettext("The result below is against an older live policy")
    stale = TuningFinding("warning", headline, gettext("Evaluate again to learn whether this one helps."))
    return DraftTrial(stale, run, earlier=found, lines=lines, movers=movers)


def untested(workspace: Workspace, draft: Policy) -> list[str]:
    """The draft's changed settings that an evaluation cannot test, since recall does not read them."""
    return [name for name in changes_between(policy_of(workspace), draft) if not name.startswith(READ_BY_RECALL)]


def _unfinished(both: list[Evaluation], questions: int) -> DraftTrial:
    """The trial while either of its two runs is under way or has failed."""
    for job in (run.job for run in both if not run.finished_at):
        if job is None or job.state == Job.State.FAILED:
            return DraftTrial(
                TuningFinding("bad", gettext("The evaluation failed"), job.error if job else ""), failed=job
            )
    progress = {"done": min(sum(run.results.count() for run in both), 2 * questions), "all": 2 * questions}
    detail = gettext("%(done)d of %(all)d answers are in.") % progress
    return DraftTrial(TuningFinding("accent", gettext("Evaluating the draft"), detail), under_way=True)


def _verdict(comparison: RunComparison) -> TuningFinding:
    """Say whether the draft helps, from the differences that are clear of chance."""
    if not comparison.pairs:
        return TuningFinding("warning", gettext("The golden questions have changed since"), gettext("Evaluate again."))
    clear = {name: one for name, one in comparison.differences.items() if one.is_clear}
    gain, loss = (
        next((clear[name] for name in JUDGED if name in clear and clear[name].is_gain == good), None)
        for good in (True, False)
    )
    tokens = clear.get(Metric.TOKENS)
    count = len(comparison.pairs)
    tally = ngettext(
        "Of %(count)d question, %(better)d got better and %(worse)d worse.",
        "Of %(count)d questions, %(better)d got better and %(worse)d worse.",
        count,
    ) % {"count": count, "better": len(comparison.better), "worse": len(comparison.worse)}
    detail = " ".join([*(_sentence(one) for one in (gain, loss, tokens) if one), tally])
    if gain and (loss or len(comparison.worse) > len(comparison.better)):
        return TuningFinding("warning", gettext("The draft is a trade-off"), detail)
    if gain:
        return TuningFinding("good", gettext("The draft helps"), detail)
    if loss:
        return TuningFinding("bad", gettext("The draft makes recall worse"), detail)
    if len(comparison.worse) > len(comparison.better):
        return TuningFinding("warning", gettext("The draft looks worse, though that could be chance"), detail)
    if comparison.better:
        return TuningFinding("", gettext("Any gain could be chance"), detail)
    if tokens and tokens.is_gain:
        return TuningFinding("good", gettext("The draft gives the same answers for fewer tokens"), detail)
    return TuningFinding("", gettext("The draft changes no answer"), detail)


def _sentence(difference: MetricDifference) -> str:
    line = _line(difference)
    return gettext("“%(label)s” goes from %(live)s to %(draft)s.") % vars(line)


def _line(one: MetricDifference) -> MetricLine:
    live, draft = (Score(one.metric, MeanScore(mean, mean, mean, one.count), one) for mean in (one.before, one.after))
    return MetricLine(str(one.metric.label), live.value, draft.value, draft.change, draft.change_interval, draft.tone)


def _movers(comparison: RunComparison) -> list[Movers]:
    sides = [(gettext("Got worse"), "bad", comparison.worse), (gettext("Got better"), "good", comparison.better)]
    return [
        Movers(heading, tone, len(pairs), [Moved(pair.question, _how_it_moved(pair)) for pair in pairs[:LISTED]])
        for heading, tone, pairs in sides
        if pairs
    ]


def _how_it_moved(pair: Pair) -> str:
    if pair.lost:
        return gettext("An answer no longer loads")
    if leak := pair.change(Metric.KEPT_OUT):
        return gettext("A forbidden memory is kept out") if leak > 0 else gettext("A forbidden memory loads")
    if pair.change(Metric.IN_PROMPT) > 0:
        return gettext("An answer now loads")
    return gettext("An answer ranks higher") if pair.direction > 0 else gettext("An answer ranks lower")
