"""What the runs say of a skill, in a line."""

from dataclasses import dataclass

from django.db.models import Count, Q
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from layers.core.policy import Skills
from layers.procedural.canary import FEWEST_RUNS, Comparison, Tally, Verdict
from layers.procedural.models import Run, Skill


@dataclass(frozen=True)
class Finding:
    tone: str
    headline: str
    detail: str


def record_of(skill: Skill) -> Tally:
    """Of the runs that followed its path, whether or not their agent had been given it."""
    won = Count("pk", filter=Q(outcome=Run.Outcome.SUCCESS))
    return Tally.of(skill.runs().values("subject").annotate(runs=Count("pk"), won=won).values_list("runs", "won"))


def of_record(record: Tally, rules: Skills, *, overreaches: bool) -> Finding:
    if not record.runs:
        return Finding("warning", _("No evidence yet"), _("No run is known to have followed these steps."))
    detail = ngettext(
        "%(won)d of %(runs)d runs on this path succeeded, all for %(users)d user.",
        "%(won)d of %(runs)d runs on this path succeeded, for %(users)d different users.",
        record.users,
    ) % {"won": record.successes, "runs": record.runs, "users": record.users}
    if record.successes < rules.least_success_rate * record.runs:
        return Finding("bad", _("It often fails"), detail)
    if record.users == 1:
        return Finding("warning", _("Seen with one user only"), detail)
    if overreaches:
        return Finding("warning", _("Most tasks that it matches went another way"), detail)
    if record.interval()[0] < rules.least_success_rate:
        return Finding("accent", _("Promising, but not proven"), detail)
    return Finding("good", _("Well supported"), detail)


def of_trial(comparison: Comparison) -> Finding:
    canary, control = comparison.canary, comparison.control
    if comparison.verdict is Verdict.TOO_FEW:
        words = _("Each arm needs %(fewest)d runs. The canary has %(canary)d, and the control has %(control)d.")
        counts = {"fewest": FEWEST_RUNS, "canary": canary.runs, "control": control.runs}
        return Finding("", _("Too few runs to tell"), words % counts)
    low, high = (f"{100 * end:+.0f}".replace("-", "−") for end in comparison.interval)
    detail = _(
        "%(canary)s of runs succeeded with it, and %(control)s without. "
        "The true difference is very likely between %(low)s and %(high)s points."
    ) % {"canary": f"{canary.rate:.0%}", "control": f"{control.rate:.0%}", "low": low, "high": high}
    if comparison.verdict is Verdict.BETTER:
        return Finding("good", _("Clearly better than the control"), detail)
    if comparison.verdict is Verdict.WORSE:
        return Finding("bad", _("Clearly worse than the control"), detail)
    return Finding("accent", _("No clear difference yet"), detail)
