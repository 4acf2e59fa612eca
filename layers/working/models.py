"""The tables of working memory: conversations, their messages, and which memories came from which message."""

from datetime import date
from datetime import timezone as fixed_zone
from typing import Self

from django.db import models
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from layers.core.models import EndUser, Job, Memory, Trace
from layers.core.models.encryption import EncryptedJSONField, EncryptedTextField, Sensitive
from layers.core.models.owners import ID_LENGTH


class Conversation(models.Model):
    """One user's thread of messages, with its scratchpad and, once it is closed, its summary."""

    end_user = models.ForeignKey(
        EndUser, models.CASCADE, db_index=False, verbose_name=_("end user"), db_column="subject_id"
    )
    external_id = models.CharField(_("conversation id"), max_length=ID_LENGTH)
    length = models.PositiveIntegerField(_("messages"), default=0)
    last_message_at = models.DateTimeField(_("last message"), null=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    active_at = models.DateTimeField(default=timezone.now, help_text="When it was last written to, by the hub's clock.")
    closed_at = models.DateTimeField(_("closed"), null=True)
    scratchpad = models.JSONField(_("scratchpad"), default=dict)
    summary = models.OneToOneField(
        Memory, models.SET_NULL, null=True, related_name="summary_of", verbose_name=_("summary")
    )
    summary_due = models.BooleanField(default=False)
    role_play_from = models.PositiveIntegerField(null=True, help_text="The position of the message that opened one.")

    class Meta:
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")
        constraints = [models.UniqueConstraint(fields=["end_user", "external_id"], name="conversation_unique")]
        indexes = [models.Index(fields=["active_at"], condition=models.Q(closed_at=None), name="conversation_open")]

    def __str__(self) -> str:
        return self.external_id


class Role(models.TextChoices):
    SYSTEM = "system", _("System")
    DEVELOPER = "developer", _("Developer")
    USER = "user", _("User")
    ASSISTANT = "assistant", _("Assistant")
    TOOL = "tool", _("Tool")
    FUNCTION = "function", _("Function")


PROMPT_ROLES = (Role.SYSTEM, Role.DEVELOPER)
TOOL_ROLES = (Role.TOOL, Role.FUNCTION)


class Message(Sensitive):
    """One thing that someone said, and what became of it."""

    class Outcome(models.TextChoices):
        PENDING = "pending", _("Waiting for its job")
        REMEMBERED = "remembered", _("Remembered")
        FAILED = "failed", _("Failed")
        SMALL_TALK = "small_talk", _("Skipped: small talk")
        SYSTEM_PROMPT = "system_prompt", _("Skipped: a system prompt")
        RECALLED_BLOCK = "recalled_block", _("Skipped: our own recalled block")
        BLOB = "blob", _("Skipped: encoded data")
        NO_TEXT = "no_text", _("Skipped: no text")
        OFF_THE_RECORD = "off_the_record", _("Off the record")
        FORGET_REQUEST = "forget_request", _("A request to forget")
        DELETED = "deleted", _("Its words were deleted")
        EXPIRED = "expired", _("Its words passed their retention period")
        PURGED = "purged", _("Its memory was forgotten and purged")

    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="messages", db_index=False, verbose_name=_("conversation")
    )
    external_id = models.CharField(_("message id"), max_length=ID_LENGTH)
    position = models.PositiveIntegerField(_("position"))
    digest = models.BigIntegerField(editable=False, help_text="Recognises a retry of a message that has no id.")
    role = models.CharField(_("role"), max_length=16, choices=Role)
    name = models.CharField(_("speaker"), max_length=ID_LENGTH, blank=True)
    own_words = models.BooleanField(
        _("its speaker's own words"),
        default=True,
        help_text="If not, it is an episode, and makes, ends and forgets nothing.",
    )
    text = EncryptedTextField(_("text"), blank=True)
    attachments = EncryptedJSONField(_("other content parts"), default=list, blank=True)
    tool_calls = EncryptedJSONField(_("tool calls"), default=list, blank=True)
    served = EncryptedJSONField(
        null=True, editable=False, help_text="Its text and tool calls without what a person has ruled out, if any is."
    )
    tool_call_id = models.CharField(_("answers tool call"), max_length=ID_LENGTH, blank=True)
    at = models.DateTimeField(_("said at"))
    utc_offset = models.DurationField(_("offset from UTC"))
    agent_id = models.CharField(_("agent"), max_length=ID_LENGTH, blank=True)
    metadata = models.JSONField(_("metadata"), default=dict, blank=True)
    trace = models.ForeignKey(
        Trace, models.SET_NULL, null=True, blank=True, related_name="replies", verbose_name=_("turn")
    )
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="messages", verbose_name=_("job"))
    outcome = models.CharField(_("outcome"), max_length=16, choices=Outcome, default=Outcome.PENDING)
    parts_done = models.PositiveIntegerField(default=0, help_text="How far its job has got with a long message.")
    gist = EncryptedJSONField(null=True, editable=False, help_text="Its digest, once working memory has needed it.")
    tries = models.PositiveSmallIntegerField(_("tries"), default=0)
    error = models.TextField(_("error"), blank=True)
    created_at = models.DateTimeField(_("received"), default=timezone.now)

    class Meta:
        verbose_name = _("message")
        verbose_name_plural = _("messages")
        constraints = [
            models.UniqueConstraint(fields=["conversation", "external_id"], name="message_id_unique"),
            models.UniqueConstraint(fields=["conversation", "position"], name="message_position_unique"),
        ]

    def __str__(self) -> str:
        return Truncator(self.text).chars(60) or self.external_id

    @property
    def said_on(self) -> date:
        return self.at.astimezone(fixed_zone(self.utc_offset)).date()

    @property
    def end_user_id(self) -> int:
        return self.conversation.end_user_id

    def as_served(self) -> Self:
        """Swap in the text and calls that a prompt may have, if they differ from its own. Nothing is saved."""
        if self.served:
            self.text, self.tool_calls = self.served["text"], self.served["tool_calls"]
        return self

    def may_quote(self, other: "Message") -> bool:
        """Whether what is made from it may hold the other's words."""
        return self.is_encrypted or not other.is_encrypted

    @property
    def speaker(self) -> str:
        return self.name or self.role


# No agent is given the words of such a message, and they are deleted with their request.
OFF_RECORD = (Message.Outcome.OFF_THE_RECORD, Message.Outcome.FORGET_REQUEST)


class Source(models.Model):
    """A message whose words a memory holds or was drawn from."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="sources", db_index=False)
    message = models.ForeignKey(Message, models.CASCADE, related_name="produced")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "message"], name="source_unique")]

    def __str__(self) -> str:
        return f"{self.message_id} > {self.memory_id}"
