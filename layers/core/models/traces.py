"""The stored record of each recall, and the feedback on it."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models.encryption import EncryptedJSONField, EncryptedTextField, Sensitive
from layers.core.models.memories import Memory
from layers.core.models.owners import ID_LENGTH, EndUser, Workspace


class Depth(models.TextChoices):
    """How hard a recall looks. A deep one also reranks, and may have the LLM rewrite its query."""

    FAST = "fast", _("Fast")
    DEEP = "deep", _("Deep")


class Trace(Sensitive):
    """The record of one turn. It holds no memory's text: `services.recall.traces` renders its block from versions."""

    class Origin(models.TextChoices):
        API = "api", _("Agent")
        PLAYGROUND = "playground", _("Playground")

    class Gate(models.TextChoices):
        PASSED = "passed", _("Searched")
        SMALL_TALK = "small_talk", _("Small talk")

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    end_user = models.ForeignKey(
        EndUser, models.CASCADE, db_index=False, verbose_name=_("end user"), db_column="subject_id"
    )
    conversation_id = models.CharField(_("conversation"), max_length=ID_LENGTH, blank=True)
    agent_id = models.CharField(_("agent"), max_length=ID_LENGTH, blank=True)
    origin = models.CharField(_("asked by"), max_length=16, choices=Origin, default=Origin.API)
    query = EncryptedTextField(_("query"))
    rewritten_query = EncryptedTextField(_("query as searched"))
    reading = EncryptedJSONField(_("how the query was read"), default=dict)
    filters = EncryptedJSONField(_("filters"), default=dict)
    depth = models.CharField(_("depth"), max_length=8, choices=Depth)
    gate = models.CharField(_("gate"), max_length=16, choices=Gate)
    policy_version = models.PositiveIntegerField(_("policy version"))
    threshold = models.JSONField(_("threshold"), default=dict)
    budget = models.JSONField(_("budget"), default=dict)
    tokens = models.PositiveIntegerField(_("tokens"))
    candidates = models.JSONField(_("candidates"), default=dict)
    loaded = ArrayField(models.UUIDField(), default=list, help_text="Memory ids, in the order of the block.")
    skills = models.JSONField(default=list, help_text="The id, version, arm and trial of each skill that matched.")
    window = models.JSONField(default=dict, help_text="For a /context call, its zones and what became of each turn.")
    block_checksum = models.BigIntegerField()
    timings = models.JSONField(_("timings"), default=dict)
    at = models.DateTimeField(_("asked at"))
    created_at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        verbose_name = _("turn")
        verbose_name_plural = _("turns")
        indexes = [
            models.Index(fields=["workspace", "-created_at"], name="trace_by_workspace"),
            models.Index(fields=["end_user", "-created_at"], name="trace_by_subject"),
            models.Index(
                fields=["end_user", "conversation_id", "-created_at"],
                condition=~models.Q(conversation_id=""),
                name="trace_by_conversation",
            ),
        ]

    def __str__(self) -> str:
        return Truncator(self.query).chars(60)


class Feedback(models.Model):
    """A verdict on one memory in one turn."""

    class Verdict(models.TextChoices):
        HELPFUL = "helpful", _("Helpful")
        IRRELEVANT = "irrelevant", _("Irrelevant")
        WRONG = "wrong", _("Wrong")
        OUTDATED = "outdated", _("Outdated")
        UNDERSTOOD = "understood", _("Understood")

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    trace = models.ForeignKey(
        Trace, models.SET_NULL, null=True, db_index=False, related_name="feedback", verbose_name=_("turn")
    )
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="feedback", verbose_name=_("memory"))
    verdict = models.CharField(_("verdict"), max_length=16, choices=Verdict)
    actor = models.CharField(_("actor"), max_length=200)
    given_at = models.DateTimeField(_("given"), default=timezone.now)

    class Meta:
        verbose_name = verbose_name_plural = _("feedback")
        constraints = [models.UniqueConstraint(fields=["trace", "memory"], name="feedback_unique")]
        indexes = [models.Index(fields=["workspace", "-given_at"], name="feedback_by_workspace")]

    def __str__(self) -> str:
        return self.verdict
