"""The tables of procedural memory: runs, their topics, skills, and the record of each skill's release."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models import EmbeddingSpace, EndUser, Job, Memory, Trace, Workspace
from layers.core.models.encryption import EncryptedJSONField, EncryptedTextField, Sensitive
from layers.core.models.owners import ID_LENGTH
from layers.core.sql import EmbeddingField
from layers.procedural.content import SkillContent
from layers.procedural.paths import Step

SKILL_KIND = "skill"


class Topic(models.Model):
    """Runs of much the same task. Each is mined by itself."""

    workspace = models.ForeignKey(Workspace, models.CASCADE)
    space = models.ForeignKey(EmbeddingSpace, models.PROTECT, db_index=False)
    centre = EmbeddingField()
    mass = models.FloatField(help_text="The length of the sum of its runs' vectors, whose direction is the centre.")
    size = models.PositiveIntegerField()
    deeds = ArrayField(models.BigIntegerField(), help_text="Hashes of what its runs did, look-ups aside.")

    def __str__(self) -> str:
        return f"topic {self.pk}"


class Run(Sensitive):
    """An agent's finished task. Its job fills in the fields from `episode` on; if it is encrypted, only that."""

    class Outcome(models.TextChoices):
        SUCCESS = "success", _("Succeeded")
        FAILURE = "failure", _("Failed")

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    end_user = models.ForeignKey(
        EndUser, models.CASCADE, db_index=False, verbose_name=_("end user"), db_column="subject_id"
    )
    external_id = models.CharField(_("run id"), max_length=ID_LENGTH)
    task = EncryptedTextField(_("task"))
    outcome = models.CharField(_("outcome"), max_length=8, choices=Outcome)
    calls = EncryptedJSONField(_("tool calls"), default=list, blank=True)
    turns = EncryptedJSONField(
        default=list,
        blank=True,
        help_text="The user's own messages, until its job has read them for requests to forget.",
    )
    at = models.DateTimeField(_("finished"))
    said_on = models.DateField(help_text="The date of `at` in the caller's own time zone.")
    agent_id = models.CharField(_("agent"), max_length=ID_LENGTH, blank=True)
    metadata = models.JSONField(_("metadata"), default=dict, blank=True)
    trace = models.ForeignKey(Trace, models.SET_NULL, null=True, related_name="runs", verbose_name=_("turn"))
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="runs", verbose_name=_("job"))
    created_at = models.DateTimeField(_("received"), default=timezone.now)

    episode = models.OneToOneField(Memory, models.SET_NULL, null=True, related_name="run", verbose_name=_("episode"))
    gist = models.TextField(blank=True, help_text="The task without its values.")
    sketches = models.JSONField(default=list, blank=True)
    path = ArrayField(models.TextField(), default=list, blank=True, verbose_name=_("path"))
    broke = models.BooleanField(default=False, help_text="It failed, and its last step was an error.")
    route = models.BigIntegerField(default=0, help_text="A hash of `path` and `broke`.")
    space = models.ForeignKey(EmbeddingSpace, models.PROTECT, null=True, db_index=False)
    vector = EmbeddingField(null=True)
    topic = models.ForeignKey(Topic, models.SET_NULL, null=True, db_index=False, related_name="runs")

    class Meta:
        verbose_name = _("run")
        verbose_name_plural = _("runs")
        constraints = [models.UniqueConstraint(fields=["end_user", "external_id"], name="run_unique")]
        indexes = [
            models.Index(fields=["workspace", "-at", "-id"], name="run_by_workspace"),
            models.Index(fields=["topic", "route", "outcome"], name="run_by_route"),
        ]

    def __str__(self) -> str:
        return Truncator(self.task).chars(60)

    @property
    def steps(self) -> list[Step]:
        return [Step(**call) for call in self.calls]


class Skill(models.Model):
    """One version of a procedure. Each is a memory of its own, since two versions are served during a canary."""

    class State(models.TextChoices):
        CANDIDATE = "candidate", _("Candidate")
        CANARY = "canary", _("Canary")
        ACTIVE = "active", _("Active")
        REJECTED = "rejected", _("Rejected")
        RETIRED = "retired", _("Retired")

    class Origin(models.TextChoices):
        MINED = "mined", _("Learned from runs")
        WRITTEN = "written", _("Written by hand")
        IMPORTED = "imported", _("Imported")

    RELEASED = (State.CANARY, State.ACTIVE)
    CLOSED = (State.REJECTED, State.RETIRED)

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="skill")
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    family = models.UUIDField(help_text="The id of the first version.")
    version = models.PositiveIntegerField(_("version"))
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.CANDIDATE)
    origin = models.CharField(_("origin"), max_length=16, choices=Origin)
    curated = models.BooleanField(help_text="A person has written, edited or judged it, so mining leaves it as it is.")
    name = models.TextField(_("name"))
    tools = ArrayField(
        models.TextField(), blank=True, verbose_name=_("tools"), help_text="Those of its steps, in order."
    )
    fields = models.JSONField(help_text="All of its `SkillContent`.")
    canary_percent = models.PositiveSmallIntegerField(_("share of users"), default=0)
    trial = models.PositiveIntegerField(default=0, help_text="How many times it has been made a canary.")
    replaced = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="+", help_text="What a rollback makes active again."
    )

    topic = models.ForeignKey(Topic, models.SET_NULL, null=True, related_name="skills")
    routes = ArrayField(models.BigIntegerField(), default=list, help_text="Those of the topic's runs that follow it.")
    successes = models.PositiveIntegerField(_("successes"), default=0)
    failures = models.PositiveIntegerField(_("failures"), default=0)
    learned = ArrayField(models.TextField(), default=list, help_text="The path that mining proposed, before any edit.")
    drafted_from = models.PositiveIntegerField(default=0, help_text="Its runs when mining last worded it.")
    shown_to_llm = models.PositiveIntegerField(default=0, help_text="The revision that an LLM was last asked to word.")
    closed_with = models.PositiveIntegerField(default=0, help_text="Its successes when it was rejected or retired.")
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("skill")
        verbose_name_plural = _("skills")
        indexes = [models.Index(fields=["workspace", "state"], name="skill_by_workspace")]
        constraints = [
            models.UniqueConstraint(fields=["family", "version"], name="skill_version_unique"),
            models.UniqueConstraint(
                fields=["family", "state"],
                condition=models.Q(state__in=["candidate", "canary", "active"]),
                name="skill_one_in_each_open_state",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def content(self) -> SkillContent:
        return SkillContent.model_validate(self.fields)

    @property
    def lapsed(self) -> bool:
        """Whether mining proposed it, and took it back before anyone had judged it."""
        return self.state == self.State.RETIRED and not self.curated

    def versions(self) -> "models.QuerySet[Skill]":
        return Skill.objects.filter(workspace=self.workspace_id, family=self.family).order_by("version")

    def runs(self) -> "models.QuerySet[Run]":
        """Return the runs that followed it, whether or not their agent had been given it."""
        return Run.objects.filter(workspace=self.workspace_id, topic=self.topic_id, route__in=self.routes)


class Transition(models.Model):
    """One change of a skill's state: who made it, when and why."""

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="transitions")
    state = models.CharField(_("state"), max_length=16, choices=Skill.State)
    canary_percent = models.PositiveSmallIntegerField(_("share of users"))
    actor = models.CharField(_("actor"), max_length=200)
    reason = models.CharField(_("reason"), max_length=500, blank=True)
    created_at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.state


class Arm(models.TextChoices):
    """How a recall treated a skill: served on trial, withheld for comparison, or served to everyone."""

    CANARY = "canary", _("Canary")
    CONTROL = "control", _("Control")
    ACTIVE = "active", _("Active")


class Credit(models.Model):
    """A run that named a recall in which a skill matched."""

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="credits", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="credits")
    turn = models.UUIDField(help_text="The trace's id, which outlives the trace.")
    arm = models.CharField(max_length=8, choices=Arm)
    trial = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["skill", "turn"], name="credit_once_a_turn")]

    def __str__(self) -> str:
        return f"{self.run_id} > {self.skill_id}"
