from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models.memories import Memory
from layers.core.models.owners import Subject, Workspace


class ReviewItem(models.Model):
    """Something for a person to look at. Any layer files its own kinds, and says what deciding one does."""

    class State(models.TextChoices):
        OPEN = "open", _("Open")
        ASKING = "asking", _("The agent is asking")
        NOTICE = "notice", _("Done automatically")
        DECIDED = "decided", _("Decided")
        MOOT = "moot", _("Closed by newer evidence")

    UNSETTLED = (State.OPEN, State.ASKING)

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    subject = models.ForeignKey(Subject, models.CASCADE, null=True, verbose_name=_("end user"))
    kind = models.CharField(_("kind"), max_length=32)
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.OPEN)
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="reviews", help_text="Of two, the older.")
    other = models.ForeignKey(Memory, models.CASCADE, null=True, related_name="reviews_as_other")
    odds = models.JSONField(null=True, editable=False, help_text="The judge's, if it was asked about the two.")
    snoozed_until = models.DateTimeField(_("snoozed until"), null=True)
    note = models.TextField(_("note"), blank=True)
    decision = models.CharField(_("decision"), max_length=32, blank=True)
    reason = models.CharField(_("reason"), max_length=500, blank=True)
    decided_by = models.CharField(_("decided by"), max_length=200, blank=True)
    decided_at = models.DateTimeField(_("decided"), null=True)
    undo = models.JSONField(default=dict, editable=False, help_text="Ids and versions from before the decision.")
    revision = models.PositiveIntegerField(default=0, help_text="It rises when what is to be judged changes.")
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("review item")
        verbose_name_plural = _("review items")
        indexes = [models.Index(fields=["workspace", "state", "-created_at"], name="review_by_workspace")]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"
