"""A message's images and clips, and the memories that were read from them."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models import EndUser, Job, Memory, Workspace
from layers.working.models import Message

# Extractors. The last two are followed by a colon and a model's name.
BY_CAPTION, BY_OCR, BY_SPEECH = "caption", "ocr", "speech"


class Attachment(models.Model):
    """An image or a clip of a message. `files` reads and writes its bytes, which are stored under its id."""

    class Kind(models.TextChoices):
        IMAGE = "image", _("Image")
        AUDIO = "audio", _("Audio")

    class State(models.TextChoices):
        PENDING = "pending", _("Waiting to be read")
        READ = "read", _("Read")
        NO_TEXT = "no_text", _("No text was found in it")
        FAILED = "failed", _("Not fully read")

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, verbose_name=_("workspace"))
    end_user = models.ForeignKey(
        EndUser, models.CASCADE, db_index=False, verbose_name=_("end user"), db_column="subject_id"
    )
    message = models.ForeignKey(Message, models.CASCADE, related_name="files", db_index=False)
    position = models.PositiveIntegerField(help_text="Of the part that stands for it, in its message's `attachments`.")
    kind = models.CharField(_("kind"), max_length=8, choices=Kind)
    content_type = models.CharField(max_length=32)
    size = models.PositiveIntegerField()
    fingerprint = models.CharField(
        max_length=32, blank=True, help_text="Empty if it is encrypted: it would test a guess."
    )
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="files", verbose_name=_("job"))
    state = models.CharField(_("state"), max_length=8, choices=State, default=State.PENDING)
    tries = models.PositiveSmallIntegerField(_("tries"), default=0)
    error = models.TextField(_("error"), blank=True)
    created_at = models.DateTimeField(_("received"), default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["end_user", "fingerprint"], name="attachment_by_content")]
        constraints = [models.UniqueConstraint(fields=["message", "position"], name="attachment_unique")]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def caption(self) -> str:
        """The sender's caption.

        It stays in the message, where it is guarded, encrypted and cut with the other words.
        """
        parts = self.message.attachments
        return str(parts[self.position].get("caption", "")) if self.position < len(parts) else ""


class Extract(models.Model):
    """A memory that holds text of an attachment."""

    class Method(models.TextChoices):
        CAPTION = "caption", _("Caption")
        OCR = "ocr", _("Text in the image")
        TRANSCRIPT = "transcript", _("Transcript")
        DESCRIPTION = "description", _("The LLM's description")

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="extract")
    attachment = models.ForeignKey(Attachment, models.CASCADE, related_name="extracts")
    method = models.CharField(max_length=16, choices=Method)

    def __str__(self) -> str:
        return f"{self.attachment_id} > {self.memory_id}"
