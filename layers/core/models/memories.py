"""The memory that every long-term layer builds on, with its revisions, passages and review items."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models.encryption import EncryptedTextField, Sensitive
from layers.core.models.owners import ID_LENGTH, EndUser, Workspace
from layers.core.sql import BitsField, EmbeddingField

# --- Memories


class Layer(models.TextChoices):
    """The long-term layers: what happened, what is true, and how things are done."""

    EPISODIC = "episodic", _("Episodic")
    SEMANTIC = "semantic", _("Semantic")
    PROCEDURAL = "procedural", _("Procedural")


class State(models.TextChoices):
    """Whether a memory holds. Active and disputed ones are current."""

    ACTIVE = "active", _("Active")
    DISPUTED = "disputed", _("Disputed")
    SUPERSEDED = "superseded", _("Superseded")
    ARCHIVED = "archived", _("Archived")


CURRENT_STATES = (State.ACTIVE, State.DISPUTED)

# Extractors: none but whoever said or wrote the text; our rules; or an LLM, whose name follows.
VERBATIM, BY_RULES, BY_LLM = "verbatim", "rules", "llm:"
EXTRACTOR_LENGTH = 200
# The kind of a semantic memory that has no card, and whose text is worded from a value in `services.store`.
ITEM_KIND = "item"


class Versioned(models.Model):
    """What can differ between two versions of a memory."""

    version = models.PositiveIntegerField(_("version"), default=1)
    text = EncryptedTextField(_("text"))
    served = EncryptedTextField(
        null=True, editable=False, help_text="What agents get of it if a person has ruled out a part; empty if all."
    )
    extractor = models.CharField(_("extractor"), max_length=EXTRACTOR_LENGTH, default=VERBATIM)
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.ACTIVE)
    outdated = models.BooleanField(_("outdated"), default=False)
    pinned = models.BooleanField(_("pinned"), default=False)
    to_ask = models.BooleanField(_("the agent should ask"), default=False)
    valid_until = models.DateTimeField(_("valid until"), null=True, blank=True)
    confidence = models.FloatField(_("confidence"))
    said_on = models.DateField(_("said on"), help_text=_("The date in the speaker's own time zone."))
    happened_on = models.DateField(_("points to"), null=True, blank=True)
    happened_until = models.DateField(_("points until"), null=True, blank=True)

    class Meta:
        abstract = True

    @property
    def served_text(self) -> str:
        """The text that is searched and recalled. One that is wholly withheld is kept out by `search_state`."""
        return self.served or self.text


VERSIONED_FIELDS = tuple(field.name for field in Versioned._meta.fields)


class Memory(Versioned, Sensitive):
    """One long-term memory at its latest version. Without an end user, it belongs to the whole workspace."""

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    end_user = models.ForeignKey(
        EndUser,
        models.CASCADE,
        null=True,
        blank=True,
        db_index=False,
        verbose_name=_("end user"),
        db_column="subject_id",
    )
    layer = models.CharField(_("layer"), max_length=16, choices=Layer)
    kind = models.CharField(_("kind"), max_length=32)
    speaker = models.CharField(_("speaker"), max_length=ID_LENGTH)
    importance = models.FloatField(_("importance"))
    at = models.DateTimeField(_("said at"))
    agent_id = models.CharField(_("agent"), max_length=ID_LENGTH, blank=True)
    metadata = models.JSONField(_("metadata"), default=dict, blank=True)
    created_at = models.DateTimeField(_("stored"), default=timezone.now)

    class Meta:
        verbose_name = _("memory")
        verbose_name_plural = _("memories")
        indexes = [
            models.Index(fields=["end_user", "-at", "-id"], name="memory_by_subject"),
            models.Index(fields=["workspace", "-at", "-id"], name="memory_by_workspace"),
            models.Index(
                fields=["workspace", "end_user"],
                condition=models.Q(pinned=True) | models.Q(kind__in=["instruction", "rule"]),
                name="memory_standing",
            ),
            models.Index(
                fields=["end_user"], condition=models.Q(kind="portrait", state="active"), name="memory_portrait"
            ),
            models.Index(
                fields=["end_user", "-at"], condition=models.Q(kind="plan", outdated=False), name="memory_plans"
            ),
            models.Index(
                fields=["end_user"],
                condition=models.Q(kind="observation", outdated=False, sensitivity="high"),
                name="memory_sealed_results",
            ),
            models.Index(fields=["end_user", "said_on"], name="memory_by_day"),
            models.Index(
                fields=["end_user", "happened_until", "happened_on"],
                condition=models.Q(happened_until__isnull=False),
                name="memory_by_event",
            ),
            models.Index(
                fields=["valid_until"],
                condition=models.Q(valid_until__isnull=False, outdated=False),
                name="memory_running_out",
            ),
        ]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(importance__range=(0, 1), confidence__range=(0, 1)), name="memory_shares_in_range"
            )
        ]

    def __str__(self) -> str:
        return Truncator(self.text).chars(60)

    @property
    def search_state(self) -> str:
        """The state of its passages. A rejected card is superseded, yet no question about the past may find it."""
        return State.ARCHIVED if self.served == "" else self.state

    @property
    def was_archived_itself(self) -> bool:
        """Whether it was archived for its own sake, and neither by the sweep nor for a statement that it repeats."""
        return self.state == State.ARCHIVED and self.served != "" and not hasattr(self, "forgotten")

    def reword(self, text: str) -> None:
        """Give it a new text, unsaved. What was left of the old one no longer stands in for it."""
        self.text, self.served = text, self.served and None


class Revision(Versioned):
    """A memory as it stood at one version, the first and the latest included."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="revisions", db_index=False)
    actor = models.CharField(_("actor"), max_length=200)
    reason = models.CharField(_("reason"), max_length=500)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("revision")
        verbose_name_plural = _("revisions")
        constraints = [models.UniqueConstraint(fields=["memory", "version"], name="revision_unique")]

    def __str__(self) -> str:
        return f"v{self.version}"

    @property
    def is_encrypted(self) -> bool:
        return self.memory.is_encrypted

    @property
    def end_user_id(self) -> int | None:
        return self.memory.end_user_id


class Usage(models.Model):
    """How often a memory was loaded. It is kept apart so that a recall rewrites neither memories nor passages."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="usage")
    loads = models.PositiveIntegerField(_("loads"))
    last_loaded_at = models.DateTimeField(_("last loaded"))

    def __str__(self) -> str:
        return str(self.loads)


# --- What search reads

# The state of the passages of a `Forgotten` memory. A recall reads them, in case it is asked for.
DORMANT = "dormant"


class EmbeddingSpace(models.Model):
    """An embedder's identity. The latest row is the one in force."""

    name = models.TextField()
    fingerprint = models.CharField(max_length=64)
    dimensions = models.PositiveIntegerField()
    complete = models.BooleanField(help_text="False until `reembed` has moved every passage here.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Passage(models.Model):
    """A stretch of a memory's text as search sees it: all of it, or one sentence of a longer one.

    Passages are also the embedding cache: a text whose `digest` its owner already has is not embedded again.
    """

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, db_index=False, db_column="subject_id")
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="passages")
    space = models.ForeignKey(EmbeddingSpace, models.PROTECT, db_index=False)
    whole = models.BooleanField()
    start = models.PositiveIntegerField()
    end = models.PositiveIntegerField()
    digest = models.BigIntegerField()

    # Copied here so that finding candidates needs no join.
    layer = models.CharField(max_length=16, choices=Layer)
    state = models.CharField(max_length=16, choices=[*State.choices, (DORMANT, DORMANT)])
    thread = models.BigIntegerField(null=True, help_text="The conversation that the memory is a turn of.")
    position = models.PositiveIntegerField(null=True)

    length = models.PositiveIntegerField(help_text="The number of terms.")
    traits = models.PositiveIntegerField()
    terms = ArrayField(models.IntegerField(), help_text="Keys from `layers.core.passages.term_keys`, with repeats.")
    vector = EmbeddingField()
    signs = models.GeneratedField(
        expression=models.Func("vector", function="binary_quantize"), output_field=BitsField(), db_persist=True
    )

    class Meta:
        indexes = [
            models.Index(fields=["end_user", "digest"], name="passage_by_subject"),
            models.Index(fields=["workspace"], condition=models.Q(end_user=None), name="passage_workspace_wide"),
            models.Index(fields=["thread", "position"], condition=models.Q(whole=True), name="passage_by_turn"),
            # All that `services.recall.vector_search` reads, in a seventh of the table's bytes.
            models.Index(
                fields=["end_user", "workspace"],
                include=["id", "memory", "space", "layer", "state", "traits", "signs"],
                condition=models.Q(whole=True),
                name="passage_signs",
            ),
            # A pending list would be read through by every recall.
            GinIndex(fields=["terms"], condition=models.Q(whole=True), fastupdate=False, name="passage_by_term"),
        ]

    def __str__(self) -> str:
        return f"{self.memory_id} [{self.start}:{self.end}]"


# --- Forgetting and review


class Forgotten(models.Model):
    """A memory that the sweep has archived. Unlike one that a person archived, it comes back when it is asked for."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="forgotten")
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    retention = models.FloatField(_("retention"))
    line = models.FloatField(_("line"))
    idle_days = models.PositiveIntegerField(_("idle days"))
    at = models.DateTimeField(_("forgotten"), default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["workspace", "-at"], name="forgotten_by_workspace")]

    def __str__(self) -> str:
        return str(self.pk)


class Cleanup(models.Model):
    """What forgetting did in a workspace on one of its days."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    day = models.DateField()
    archived = models.PositiveIntegerField(default=0)
    woken = models.PositiveIntegerField(default=0, help_text="Asked for or said again, and so current again.")
    purged = models.PositiveIntegerField(default=0)
    messages = models.PositiveIntegerField(default=0)
    traces = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "day"], name="cleanup_unique")]

    def __str__(self) -> str:
        return self.day.isoformat()


class ReviewItem(models.Model):
    """Something for a person to look at. Any layer files its own kinds, and says what deciding one does."""

    class State(models.TextChoices):
        OPEN = "open", _("Open")
        ASKING = "asking", _("The agent is asking")
        NOTICE = "notice", _("Done automatically")
        DECIDED = "decided", _("Decided")
        MOOT = "moot", _("Closed by newer evidence")

    UNSETTLED = (State.OPEN, State.ASKING)

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, verbose_name=_("end user"), db_column="subject_id")
    kind = models.CharField(_("kind"), max_length=32)
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.OPEN)
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="reviews", help_text="Of two, the older.")
    other = models.ForeignKey(Memory, models.CASCADE, null=True, related_name="reviews_as_other")
    odds = models.JSONField(null=True, editable=False, help_text="The judge's, if it was asked about the two.")
    snoozed_until = models.DateTimeField(_("snoozed until"), null=True)
    note = models.TextField(_("note"), blank=True)
    decision = models.CharField(_("decision"), max_length=32, blank=True)
    reason = models.CharField(_("reason"), max_length=500, blank=True)
    decided_by = models.CharField(_("decided by"), max_length=200, blank=True)
    decided_at = models.DateTimeField(_("decided"), null=True)
    undo = models.JSONField(default=dict, editable=False, help_text="Ids and versions from before the decision.")
    revision = models.PositiveIntegerField(default=0, help_text="It rises when what is to be judged changes.")
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("review item")
        verbose_name_plural = _("review items")
        indexes = [models.Index(fields=["workspace", "state", "-created_at"], name="review_by_workspace")]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"
