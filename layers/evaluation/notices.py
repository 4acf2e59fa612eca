"""An alert in words."""

from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from layers.evaluation.drops import Drop
from layers.evaluation.models import Alert, Evaluation
from layers.recall.diagnosis.verdicts import Verdict


@dataclass(frozen=True)
class Notice:
    """An alert in the language that is active. It quotes nobody."""

    alert: Alert
    headline: str
    cause: str

    @property
    def evaluation(self) -> Evaluation:
        return self.alert.evaluation

    @property
    def words(self) -> str:
        return f"{self.headline} {self.cause}".strip()


def notice_of(alert: Alert) -> Notice:
    drop = Drop.model_validate(alert.drop)
    return Notice(alert, _headline(drop), " ".join(_causes(drop)))


def _headline(drop: Drop) -> str:
    numbers = {"count": len(drop.questions), "all": drop.compared}
    worse = _("%(count)d of %(all)d golden questions got worse.")
    if drop.after >= drop.before:
        return worse % numbers
    figures = {"metric": drop.metric.label, "before": f"{drop.before:.2f}", "after": f"{drop.after:.2f}"}
    fell = _("“%(metric)s” fell from %(before)s to %(after)s.")
    return f"{worse % numbers} {fell % figures}"


def _causes(drop: Drop) -> list[str]:
    said = [
        ngettext("%(count)d answer was lost: %(verdict)s.", "%(count)d answers were lost: %(verdict)s.", count)
        % {"count": count, "verdict": _stage(verdict)}
        for verdict, count in sorted(drop.causes.items(), key=lambda cause: -cause[1])
    ]
    if drop.leaks:
        leaks = ngettext(
            "%(count)d question loaded a memory that it must not.",
            "%(count)d questions loaded a memory that they must not.",
            drop.leaks,
        )
        said.append(leaks % {"count": drop.leaks})
    if (old := drop.policies[0]) != (new := drop.policies[1]):
        said.append(_("The policy changed from v%(old)d to v%(new)d in between.") % {"old": old, "new": new})
    return said


def _stage(verdict: Verdict) -> str:
    return _("forgotten (archived or deleted)") if verdict is Verdict.FORGOTTEN else verdict.label.lower()
