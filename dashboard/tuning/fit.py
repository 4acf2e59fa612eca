"""What the latest fit came to."""

from dataclasses import dataclass

from django.utils.translation import gettext

from dashboard.display import signed
from dashboard.tuning.findings import Finding
from layers.core.models import Job, PolicyFit, Workspace
from layers.evaluation.tuning.fits import FEWEST_QUESTIONS, Report, is_adopted, latest_fit, report_of
from layers.evaluation.tuning.refitting import Gain


@dataclass(frozen=True)
class Fit:
    row: PolicyFit
    finding: Finding
    report: Report | None = None
    adopted: bool = False

    @property
    def under_way(self) -> bool:
        return self.row.job.state in Job.OPEN_STATES


def fit_of(workspace: Workspace) -> Fit | None:
    """None once the policy that it set out from has been replaced."""
    row = latest_fit(workspace)
    if row is None:
        return None
    if report := report_of(row):
        current = report.policy_version == workspace.policy_version
        return Fit(row, _finding(report), report, is_adopted(workspace, report)) if current else None
    if row.job.state == Job.State.FAILED:
        return Fit(row, Finding("bad", gettext("The fit failed"), row.job.error))
    progress = {"done": row.job.counts.get("questions", 0), "all": row.cases.count()}
    return Fit(
        row, Finding("accent", gettext("Fitting"), gettext("%(done)d of %(all)d questions are read.") % progress)
    )


def _finding(report: Report) -> Finding:
    if report.gain is None:
        detail = gettext(
            "A fit needs %(needed)d different questions that say something about ranking. It found %(found)d."
        )
        counts = {"needed": FEWEST_QUESTIONS, "found": report.questions}
        return Finding("warning", gettext("Too few labels"), detail % counts)
    of_odds = report.gain_of_odds if report.gain_of_odds and report.gain_of_odds.is_real else None
    told = gettext("On turns that they did not train on, the odds' accuracy goes from %(before).3f to %(after).3f.")
    if report.helps and report.gain.is_real:
        detail = " ".join([_gain(report.gain), *([told % vars(of_odds)] if of_odds else [])])
        return Finding("good", gettext("The fitted weights rank better"), detail)
    if report.helps and of_odds:
        return Finding("good", gettext("The fitted odds tell better what is of use"), told % vars(of_odds))
    if not report.changes:
        return Finding("", gettext("No real gain"), gettext("The labels give no reason to move any weight."))
    return Finding("", gettext("No real gain"), _gain(report.gain))


def _gain(gain: Gain) -> str:
    told = gettext(
        "On questions that it did not train on, the ranking score goes from %(before).3f to %(after).3f: "
        "%(change)s, with an interval of %(low)s to %(high)s."
    )
    changes = {"change": signed(gain.change), "low": signed(gain.low), "high": signed(gain.high)}
    return told % {"before": gain.before, "after": gain.after, **changes}
