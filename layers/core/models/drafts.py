"""A policy that is being worked on, and the fits that put weights into it."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from layers.core.models.jobs import Job
from layers.core.models.owners import Workspace


class PolicyDraft(models.Model):
    """It holds only the settings that it changes, so all the others follow the live policy."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, verbose_name=_("workspace"))
    values = models.JSONField(default=dict, help_text="By dotted name, such as budget.episodic.")
    replaced = models.JSONField(default=dict, help_text="The live value of each, when it was drafted.")
    actor = models.CharField(_("actor"), max_length=200)
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return ", ".join(self.values)


class PolicyFit(models.Model):
    """One fit of the ranking's weights to a workspace's labels. `layers.evaluation.tuning` carries it out."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="fit")
    actor = models.CharField(_("actor"), max_length=200)
    report = models.JSONField(null=True)

    def __str__(self) -> str:
        return str(self.pk)


class FitCase(models.Model):
    """A labelled question of a fit that is under way. It holds numbers only, and goes when the fit ends."""

    fit = models.ForeignKey(PolicyFit, models.CASCADE, related_name="cases")
    source = models.CharField(max_length=16)
    source_id = models.CharField(max_length=36)
    measured = models.BinaryField(null=True)

    def __str__(self) -> str:
        return f"{self.source}:{self.source_id}"
