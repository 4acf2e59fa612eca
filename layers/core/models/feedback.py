from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from layers.core.models.memories import Memory
from layers.core.models.owners import Workspace
from layers.core.models.traces import Trace


class Feedback(models.Model):
    """A verdict on one memory in one turn."""

    class Verdict(models.TextChoices):
        HELPFUL = "helpful", _("Helpful")
        IRRELEVANT = "irrelevant", _("Irrelevant")
        WRONG = "wrong", _("Wrong")
        OUTDATED = "outdated", _("Outdated")
        UNDERSTOOD = "understood", _("Understood")

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    trace = models.ForeignKey(
        Trace, models.SET_NULL, null=True, db_index=False, related_name="feedback", verbose_name=_("turn")
    )
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="feedback", verbose_name=_("memory"))
    verdict = models.CharField(_("verdict"), max_length=16, choices=Verdict)
    actor = models.CharField(_("actor"), max_length=200)
    given_at = models.DateTimeField(_("given"), default=timezone.now)

    class Meta:
        verbose_name = verbose_name_plural = _("feedback")
        constraints = [models.UniqueConstraint(fields=["trace", "memory"], name="feedback_unique")]
        indexes = [models.Index(fields=["workspace", "-given_at"], name="feedback_by_workspace")]

    def __str__(self) -> str:
        return self.verdict
