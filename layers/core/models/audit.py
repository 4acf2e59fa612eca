from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from layers.core.models.owners import Workspace


class AuditEntry(models.Model):
    """Who changed what. It holds our own ids and counts, never a user's words or the caller's `user_id`."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    actor = models.CharField(_("actor"), max_length=200)
    action = models.CharField(_("action"), max_length=64)
    target = models.CharField(_("target"), max_length=64)
    details = models.JSONField(_("details"), default=dict)
    created_at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit entries")
        indexes = [models.Index(fields=["workspace", "-created_at"], name="audit_by_workspace")]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"
