"""Golden questions with their answers, the runs over them, and the alerts that a run raises."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models import Depth, EndUser, Job, Memory, Trace, Workspace
from layers.core.models.encryption import EncryptedJSONField, EncryptedTextField, Sensitive
from layers.working.models import Message

SET_NAME_LENGTH = 80


class GoldenSet(models.Model):
    """A named group of golden questions."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    name = models.CharField(_("name"), max_length=SET_NAME_LENGTH)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("golden set")
        verbose_name_plural = _("golden sets")
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="golden_set_unique")]

    def __str__(self) -> str:
        return self.name


class GoldenQuestion(Sensitive):
    """A query whose right answers are known. It belongs to its user, and goes when they do."""

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, verbose_name=_("workspace"))
    golden_set = models.ForeignKey(
        GoldenSet, models.CASCADE, related_name="questions", db_index=False, verbose_name=_("golden set")
    )
    end_user = models.ForeignKey(EndUser, models.CASCADE, verbose_name=_("end user"), db_column="subject_id")
    query = EncryptedTextField(_("question"))
    digest = models.CharField(max_length=64, editable=False, help_text="Recognises the same question.")
    asked = EncryptedJSONField(default=dict, help_text="How it is asked, as `services.evaluation.golden` stores it.")
    trace = models.ForeignKey(Trace, models.SET_NULL, null=True, related_name="golden", verbose_name=_("turn"))
    revision = models.PositiveIntegerField(default=0, help_text="It rises when the answers change.")
    created_by = models.CharField(_("added by"), max_length=200)
    created_at = models.DateTimeField(_("added"), default=timezone.now)

    class Meta:
        verbose_name = _("golden question")
        verbose_name_plural = _("golden questions")
        constraints = [
            models.UniqueConstraint(fields=["golden_set", "end_user", "digest"], name="golden_question_unique")
        ]

    def __str__(self) -> str:
        return Truncator(self.query).chars(60)


class Expectation(models.Model):
    """A memory or message that should load, or a memory that must not. With neither, it has been deleted."""

    question = models.ForeignKey(GoldenQuestion, models.CASCADE, related_name="expectations")
    memory = models.ForeignKey(Memory, models.SET_NULL, null=True, related_name="expectations")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="expectations")
    forbidden = models.BooleanField(default=False)
    follows = models.BooleanField(
        default=True, help_text="False for a memory that had already been replaced: the past is what was wanted."
    )

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["question", "memory"], name="expected_memory_unique"),
            models.UniqueConstraint(fields=["question", "message"], name="expected_message_unique"),
            models.CheckConstraint(
                condition=models.Q(message=None) | models.Q(memory=None, forbidden=False), name="expects_one_thing"
            ),
        ]

    def __str__(self) -> str:
        return str(self.memory_id or self.message_id)


class Evaluation(models.Model):
    """One run over a workspace's golden questions. Its figures outlive the questions."""

    class Trigger(models.TextChoices):
        WEEKLY = "weekly", _("Weekly")
        ON_DEMAND = "on_demand", _("On demand")

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="evaluation", verbose_name=_("job"))
    trigger = models.CharField(_("started"), max_length=16, choices=Trigger, default=Trigger.ON_DEMAND)
    actor = models.CharField(_("actor"), max_length=200)
    policy_version = models.PositiveIntegerField(_("policy version"), help_text="The one that was live.")
    draft_policy = models.JSONField(null=True, help_text="The whole policy, if it ran under another than the live one.")
    depth = models.CharField(_("depth"), max_length=8, choices=Depth, blank=True, help_text="Else each question's.")
    trial = models.BooleanField(
        _("trial"), default=False, help_text="Under a draft or another depth. It never alerts, and is not charted."
    )
    baseline = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+", verbose_name=_("baseline"))
    questions = models.PositiveIntegerField(_("questions"), default=0)
    figures = models.JSONField(default=dict, help_text="Each metric's value, low and high.")
    at = models.DateTimeField(_("time"), default=timezone.now)
    finished_at = models.DateTimeField(_("finished"), null=True)

    class Meta:
        verbose_name = _("evaluation")
        verbose_name_plural = _("evaluations")
        indexes = [models.Index(fields=["workspace", "-at"], name="evaluation_by_workspace")]

    def __str__(self) -> str:
        return f"{timezone.localtime(self.at):%Y-%m-%d %H:%M}"


class Result(models.Model):
    """One question in one run. It holds ids and numbers, and none of a user's words."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results", db_index=False)
    question = models.ForeignKey(GoldenQuestion, models.CASCADE, related_name="results")
    revision = models.PositiveIntegerField(help_text="The question's. Two results pair up only if theirs are equal.")
    scores = models.JSONField(help_text="By metric. A question that only forbids has few.")
    answers = models.JSONField(
        default=list, help_text="A `services.evaluation.scores.ExpectationResult` for each expected."
    )
    leaked = ArrayField(models.UUIDField(), default=list, help_text="The forbidden memories that loaded.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluation", "question"], name="result_unique")]

    def __str__(self) -> str:
        return f"{self.evaluation_id} {self.question_id}"


class Alert(models.Model):
    """A real drop, from `baseline` to `evaluation`."""

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, verbose_name=_("workspace"))
    evaluation = models.OneToOneField(Evaluation, models.CASCADE, related_name="alert")
    baseline = models.ForeignKey(Evaluation, models.CASCADE, related_name="+")
    drop = models.JSONField(help_text="A `services.evaluation.comparing.Drop`.")
    delivery = models.OneToOneField(
        Job, models.SET_NULL, null=True, related_name="alert", help_text="The job that calls the webhook."
    )
    acknowledged_by = models.CharField(max_length=200, blank=True)
    acknowledged_at = models.DateTimeField(null=True)
    recovered_at = models.DateTimeField(null=True, help_text="When a later run had made the loss good.")
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("alert")
        verbose_name_plural = _("alerts")

    def __str__(self) -> str:
        return str(self.id)
