from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models.owners import Subject, Workspace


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
    subject = models.ForeignKey(Subject, models.CASCADE, null=True, verbose_name=_("end user"))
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
                fields=["workspace", "subject", "created_at"],
                condition=models.Q(state__in=["queued", "running"]),
                name="job_open",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "subject", "lane"],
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
