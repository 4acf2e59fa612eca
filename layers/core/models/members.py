"""Who may use a workspace's console, and how far."""

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from layers.core.models.owners import Workspace


class Role(models.TextChoices):
    """Each can do all that those before it can."""

    VIEWER = "viewer", _("Viewer")
    REVIEWER = "reviewer", _("Reviewer")
    ADMIN = "admin", _("Admin")

    def covers(self, other: str) -> bool:
        return Role.values.index(self) >= Role.values.index(other)


class Membership(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    account = models.ForeignKey(User, models.CASCADE, verbose_name=_("account"))
    role = models.CharField(_("role"), max_length=16, choices=Role)
    created_at = models.DateTimeField(_("joined"), default=timezone.now, editable=False)

    class Meta:
        verbose_name = _("member")
        verbose_name_plural = _("members")
        constraints = [models.UniqueConstraint(fields=["workspace", "account"], name="membership_unique")]

    def __str__(self) -> str:
        return self.account.username


class Invitation(models.Model):
    """A link that makes one person a member. It is deleted when it is used or withdrawn."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, verbose_name=_("workspace"))
    role = models.CharField(_("role"), max_length=16, choices=Role)
    note = models.CharField(_("for"), max_length=80, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    invited_by = models.ForeignKey(User, models.CASCADE, verbose_name=_("invited by"))
    expires_at = models.DateTimeField(_("expires"))

    class Meta:
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")

    def __str__(self) -> str:
        return self.note or self.role
