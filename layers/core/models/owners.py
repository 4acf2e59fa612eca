"""Workspaces, with their end users, members, keys and policies."""

from zoneinfo import ZoneInfo, available_timezones

from django.contrib.auth.models import User
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

# The longest id that a caller may choose for a user, agent, conversation or message.
ID_LENGTH = 255


def owned_by(workspace_id: int, end_user_id: int | None) -> models.Q:
    """Select the rows of one end user or, with None, of the workspace as a whole."""
    return models.Q(workspace_id=workspace_id, end_user_id=end_user_id)


def validate_time_zone(name: str) -> None:
    if name not in available_timezones():
        raise ValidationError(_("Give a time zone such as UTC, Europe/Oslo or Asia/Shanghai."))


class Workspace(models.Model):
    """A tenant: its users, memories, keys and policy are apart from every other's."""

    name = models.CharField(_("name"), max_length=80, unique=True)
    time_zone = models.CharField(
        _("time zone"),
        max_length=64,
        default="UTC",
        validators=[validate_time_zone],
        help_text=_("Used for times that arrive without a zone of their own."),
    )
    policy_version = models.PositiveIntegerField(_("policy version"), default=1, editable=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)

    class Meta:
        verbose_name = _("workspace")
        verbose_name_plural = _("workspaces")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)


class PolicyVersion(models.Model):
    """One published policy, which never changes. It holds only what differs from `layers.core.policy`'s defaults."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    version = models.PositiveIntegerField(_("version"))
    overrides = models.JSONField(_("changes from the defaults"), default=dict)
    actor = models.CharField(_("actor"), max_length=200)
    reason = models.CharField(_("reason"), max_length=500, blank=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("policy version")
        verbose_name_plural = _("policy versions")
        constraints = [models.UniqueConstraint(fields=["workspace", "version"], name="policy_version_unique")]

    def __str__(self) -> str:
        return f"v{self.version}"


class ApiKey(models.Model):
    """A key to one workspace's API. Only its hash and its first characters are stored."""

    class Role(models.TextChoices):
        AGENT = "agent", _("Agent")
        REVIEWER = "reviewer", _("Reviewer")

    workspace = models.ForeignKey(Workspace, models.CASCADE, verbose_name=_("workspace"))
    name = models.CharField(_("name"), max_length=80, blank=True)
    role = models.CharField(_("role"), max_length=16, choices=Role)
    prefix = models.CharField(_("starts with"), max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(_("revoked"), null=True, editable=False)
    expires_at = models.DateTimeField(_("expires"), null=True, editable=False)
    last_used_at = models.DateTimeField(_("last used"), null=True, editable=False)
    # The keyed hash of the one user id that it reaches. An erasure leaves it, so the key neither names them nor widens.
    bound_to = models.CharField(max_length=64, blank=True, editable=False)

    class Meta:
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def actor(self) -> str:
        return f"key:{self.prefix}"

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class EndUser(models.Model):
    """A user of an agent, as opposed to an account of the console. In SQL it is a `subject`, named by `subject_id`."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    external_id = models.CharField(_("user id"), max_length=ID_LENGTH)
    speakers = ArrayField(
        models.CharField(max_length=ID_LENGTH), default=list, blank=True, verbose_name=_("named speakers")
    )
    created_at = models.DateTimeField(_("first seen"), default=timezone.now)
    swept_at = models.DateTimeField(default=timezone.now, editable=False, help_text="When the sweep last looked.")
    has_rulings = models.BooleanField(
        null=True, default=False, editable=False, help_text="Null while their rulings have yet to be applied."
    )

    class Meta:
        db_table = "core_subject"
        verbose_name = _("end user")
        verbose_name_plural = _("end users")
        constraints = [models.UniqueConstraint(fields=["workspace", "external_id"], name="subject_unique")]
        indexes = [models.Index(fields=["workspace", "swept_at"], name="subject_by_sweep")]

    def __str__(self) -> str:
        return self.external_id


# --- Who may use a workspace's console


class MemberRole(models.TextChoices):
    """What an account may do in a workspace. Each role can do all that those before it can."""

    VIEWER = "viewer", _("Viewer")
    REVIEWER = "reviewer", _("Reviewer")
    ADMIN = "admin", _("Admin")

    def covers(self, other: str) -> bool:
        return MemberRole.values.index(self) >= MemberRole.values.index(other)


class Membership(models.Model):
    """A console account's role in one workspace."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    account = models.ForeignKey(User, models.CASCADE, verbose_name=_("account"))
    role = models.CharField(_("role"), max_length=16, choices=MemberRole)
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
    role = models.CharField(_("role"), max_length=16, choices=MemberRole)
    note = models.CharField(_("for"), max_length=80, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    invited_by = models.ForeignKey(User, models.CASCADE, verbose_name=_("invited by"))
    expires_at = models.DateTimeField(_("expires"))

    class Meta:
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")

    def __str__(self) -> str:
        return self.note or self.role
