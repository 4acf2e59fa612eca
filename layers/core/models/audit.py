from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from layers.core.models.owners import Workspace

REQUEST_ID_LENGTH = 64


class AuditEntry(models.Model):
    """Who read or changed what. It holds our own ids and counts, never a user's words or the caller's `user_id`.

    Triggers keep it append-only, and delete a workspace's entries with that workspace. A sign-in has no workspace.
    """

    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, null=True, db_index=False, verbose_name=_("workspace"))
    actor = models.CharField(_("actor"), max_length=200)
    action = models.CharField(_("action"), max_length=64)
    target = models.CharField(_("target"), max_length=64)
    request_id = models.CharField(_("request id"), max_length=REQUEST_ID_LENGTH, default="")
    # No foreign key, since the entry outlives the user.
    subject_id = models.BigIntegerField(null=True)
    user_hash = models.CharField(_("keyed hash of the user id"), max_length=64, default="")
    details = models.JSONField(_("details"), default=dict)
    created_at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit entries")
        indexes = [
            models.Index(fields=["workspace", "-created_at"], name="audit_by_workspace"),
            models.Index(fields=["target"], name="audit_by_target"),
            models.Index(fields=["request_id"], name="audit_by_request"),
            models.Index(fields=["subject_id"], condition=models.Q(subject_id__isnull=False), name="audit_by_subject"),
            models.Index(fields=["user_hash"], condition=~models.Q(user_hash=""), name="audit_by_user_hash"),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"
