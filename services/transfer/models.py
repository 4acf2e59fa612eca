"""An import's row, the key of its waiting files, and the users and notes that it held."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models import EndUser, Job, Workspace

NAME_LENGTH = 200


class Import(models.Model):
    """The import of one file. The row holds counts and places; the words wait in its folder until it ends."""

    class State(models.TextChoices):
        READING = "reading", _("Reading")
        READY = "ready", _("Waiting for you")
        RUNNING = "running", _("Importing")
        DONE = "done", _("Done")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")

    class Format(models.TextChoices):
        CHATGPT = "chatgpt", _("ChatGPT export")
        CLAUDE = "claude", _("Claude export")
        OPENAI = "openai", _("OpenAI chat messages")
        SHAREGPT = "sharegpt", _("ShareGPT")
        CSV = "csv", _("CSV transcript")
        MEM0 = "mem0", _("mem0 export")
        DEERFLOW = "deerflow", _("DeerFlow memory file")
        MCP = "mcp", _("MCP memory server file")
        LOCOMO = "locomo", _("LoCoMo")
        MEMORYHUB = "memoryhub", _("MemoryHub export")

    class Dates(models.TextChoices):
        DAY_FIRST = "day-first", _("Day first: 5 March")
        MONTH_FIRST = "month-first", _("Month first: 3 May")

    BUSY_STATES = (State.READING, State.RUNNING)
    OPEN_STATES = (State.READING, State.READY, State.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, verbose_name=_("workspace"))
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, verbose_name=_("end user"), db_column="subject_id")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+", verbose_name=_("job"))
    name = models.CharField(_("file"), max_length=NAME_LENGTH, help_text="Empty once one of its users is erased.")
    size = models.PositiveBigIntegerField(_("size"))
    format = models.CharField(_("format"), max_length=16, choices=Format)
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.READING)
    dates = models.CharField(max_length=16, choices=Dates, blank=True, help_text="How 05/03/2024 is to be read.")
    language = models.CharField(max_length=16, blank=True, help_text="Its sender's, in which its faults are told.")
    waits = models.BooleanField(default=True, help_text="Once read, it waits to be confirmed.")
    progress = models.FloatField(_("progress"), default=0, help_text="Of the reading, and then of the storing.")
    cursor = models.PositiveBigIntegerField(default=0, help_text="Where the next piece begins, in bytes.")
    found = models.JSONField(default=dict, help_text="What the file holds: a `Contents`.")
    counts = models.JSONField(default=dict, help_text="What has been stored.")
    skipped = models.JSONField(default=dict, help_text="By reason: how many, and the first few places.")
    error = models.TextField(_("error"), blank=True)
    actor = models.CharField(_("actor"), max_length=200)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    began_at = models.DateTimeField(null=True, help_text="When its first piece was stored.")
    finished_at = models.DateTimeField(_("finished"), null=True)
    erasures_seen_until = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name = _("import")
        verbose_name_plural = _("imports")

    def __str__(self) -> str:
        return self.name or gettext("(name erased)")

    @property
    def is_export(self) -> bool:
        return self.format == self.Format.MEMORYHUB

    @property
    def needs_user(self) -> bool:
        """Whether a user must still be chosen, because nothing in the file says whose it is."""
        unnamed = self.found.get("unnamed", 0)
        names_nobody = 0 < unnamed == self.found["messages"] + self.found["notes"]
        # No agent knows a person by the id of their Claude account. It serves only to keep a team's members apart.
        is_one_account = self.format == self.Format.CLAUDE and self.found.get("users") == 1
        return self.end_user_id is None and (names_nobody or is_one_account)


class ImportKey(models.Model):
    """The key of an open import's files, encrypted under the master key."""

    run = models.OneToOneField(Import, models.CASCADE, primary_key=True, related_name="+")
    wrapped = models.TextField(help_text="Empty for the files of a release that did not encrypt them.")

    def __str__(self) -> str:
        return str(self.pk)


class ImportUser(models.Model):
    """A user whom a file names, so that their erasure finds the import. They need not have been stored."""

    run = models.ForeignKey(Import, models.CASCADE, related_name="users", db_index=False)
    user_hash = models.CharField(max_length=64, help_text="A keyed hash of their id.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "user_hash"], name="import_user_unique")]

    def __str__(self) -> str:
        return self.user_hash


class ImportedNote(models.Model):
    """Marks a note as imported. It outlives the card, so that a second import does not undo a deletion."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, db_column="subject_id")
    digest = models.CharField(max_length=64, help_text="A keyed hash of its id in the file.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "end_user", "digest"], nulls_distinct=False, name="imported_note_unique"
            )
        ]

    def __str__(self) -> str:
        return self.digest
