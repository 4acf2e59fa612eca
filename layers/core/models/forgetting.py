from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from layers.core.models.memories import Memory
from layers.core.models.owners import Workspace


class Forgotten(models.Model):
    """A memory that the sweep has archived. Unlike one that a person archived, it comes back when it is asked for."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="forgotten")
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    retention = models.FloatField(_("retention"))
    line = models.FloatField(_("line"))
    idle_days = models.PositiveIntegerField(_("idle days"))
    at = models.DateTimeField(_("forgotten"), default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["workspace", "-at"], name="forgotten_by_workspace")]

    def __str__(self) -> str:
        return str(self.pk)


class Cleanup(models.Model):
    """What forgetting did in a workspace on one of its days."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    day = models.DateField()
    archived = models.PositiveIntegerField(default=0)
    woken = models.PositiveIntegerField(default=0, help_text="Asked for or said again, and so current again.")
    purged = models.PositiveIntegerField(default=0)
    messages = models.PositiveIntegerField(default=0)
    traces = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "day"], name="cleanup_unique")]

    def __str__(self) -> str:
        return self.day.isoformat()
