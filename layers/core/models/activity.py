"""What a hub does and has done: jobs, the audit log, calls to the LLM, refused writes and work on a policy."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models.owners import EndUser, Workspace
from layers.core.request_ids import REQUEST_ID_LENGTH


class Job(models.Model):
    """Background work. This row is the truth: the broker only wakes a worker, and may lose a message."""

    class State(models.TextChoices):
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")
        FAILED = "failed", _("Failed")

    class Lane(models.TextChoices):
        """An owner's jobs run one at a time within a lane, and no lane waits for another."""

        MAIN = "main", _("Main")
        LLM = "llm", _("LLM")
        IMPORT = "import", _("Import")
        MEDIA = "media", _("Images and audio")

    OPEN_STATES = (State.QUEUED, State.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, verbose_name=_("end user"), db_column="subject_id")
    task = models.CharField(_("task"), max_length=64)
    lane = models.CharField(_("lane"), max_length=8, choices=Lane, default=Lane.MAIN)
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.QUEUED)
    failures = models.PositiveSmallIntegerField(_("failures in a row"), default=0)
    error = models.TextField(_("error"), blank=True)
    counts = models.JSONField(_("counts"), default=dict)
    lease = models.UUIDField(null=True, editable=False)
    lease_until = models.DateTimeField(_("leased until"), null=True)
    due_at = models.DateTimeField(_("due"), default=timezone.now)
    woken_at = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    finished_at = models.DateTimeField(_("finished"), null=True)

    class Meta:
        verbose_name = _("job")
        verbose_name_plural = _("jobs")
        indexes = [
            models.Index(fields=["workspace", "-created_at"], name="job_by_workspace"),
            models.Index(
                fields=["workspace", "end_user", "created_at"],
                condition=models.Q(state__in=["queued", "running"]),
                name="job_open",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "end_user", "lane"],
                condition=models.Q(state="running"),
                nulls_distinct=False,
                name="job_one_running_per_owner",
            )
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def actor(self) -> str:
        return f"job:{self.pk}"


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
    end_user_id = models.BigIntegerField(null=True, db_column="subject_id")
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
            models.Index(
                fields=["end_user_id"], condition=models.Q(end_user_id__isnull=False), name="audit_by_subject"
            ),
            models.Index(fields=["user_hash"], condition=~models.Q(user_hash=""), name="audit_by_user_hash"),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"


class LlmUse(models.Model):
    """What the LLM did for a workspace on one of its days, for one purpose."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    day = models.DateField()
    purpose = models.CharField(max_length=16)
    calls = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    prompt_tokens = models.PositiveBigIntegerField(default=0)
    completion_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "day", "purpose"], name="llm_use_unique")]

    def __str__(self) -> str:
        return f"{self.day} {self.purpose}"


class Refusal(models.Model):
    """A day's writes for one user that were refused for one cause. It holds neither their words nor their id."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    user = models.CharField(max_length=64, help_text="A keyed hash of the user_id.")
    day = models.DateField()
    route = models.CharField(max_length=32)
    field = models.CharField(max_length=120, blank=True)
    code = models.CharField(max_length=32)
    count = models.PositiveIntegerField(default=1)
    first_at = models.DateTimeField(default=timezone.now)
    last_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "user", "day", "route", "field", "code"], name="refusal_unique"
            )
        ]
        indexes = [models.Index(fields=["workspace", "-last_at"], name="refusal_by_workspace")]

    def __str__(self) -> str:
        return f"{self.route}: {self.code}"


class PolicyDraft(models.Model):
    """A workspace's unpublished policy. It holds only the settings that it changes; the others follow the live one."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, verbose_name=_("workspace"))
    values = models.JSONField(default=dict, help_text="By dotted name, such as budget.episodic.")
    replaced = models.JSONField(default=dict, help_text="The live value of each, when it was drafted.")
    actor = models.CharField(_("actor"), max_length=200)
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return ", ".join(self.values)


class PolicyFit(models.Model):
    """One fit of the ranking's weights to a workspace's labels. `services.evaluation.tuning` carries it out."""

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
