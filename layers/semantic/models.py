"""The semantic layer's tables: cards, their evidence, entities and their relations, and requests to forget."""

from datetime import date, datetime, timedelta
from datetime import timezone as fixed_zone
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from uuid6 import uuid7

from layers.core.models import EndUser, Memory, Workspace
from layers.core.models.encryption import EncryptedJSONField, EncryptedTextField
from layers.core.models.owners import ID_LENGTH
from layers.core.policy import policy_of
from layers.working.models import Message

# In a card's details: the key under which an app wrote its value, as the app spelled it.
BY_KEY = "key"


class CardKind(models.TextChoices):
    PROFILE = "profile", _("Profile")
    PREFERENCE = "preference", _("Preference")
    CONSTRAINT = "constraint", _("Constraint")
    INSTRUCTION = "instruction", _("Standing instruction")
    DECISION = "decision", _("Decision")
    PLAN = "plan", _("Plan")
    RELATION = "relation", _("Relation")
    STATE = "state", _("Passing state")
    HABIT = "habit", _("Habit")
    RULE = "rule", _("Business rule")
    CASE = "case", _("Case")
    EXPERTISE = "expertise", _("Who knows what")
    PORTRAIT = "portrait", _("Short profile")


class Entity(models.Model):
    """Someone or something in one user's world, or in the workspace's."""

    class Type(models.TextChoices):
        PERSON = "person", _("Person")
        PET = "pet", _("Pet")
        PLACE = "place", _("Place")
        ORGANISATION = "organisation", _("Organisation")
        PRODUCT = "product", _("Product")
        TOPIC = "topic", _("Topic")
        THING = "thing", _("Thing")

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, verbose_name=_("workspace"))
    end_user = models.ForeignKey(EndUser, models.CASCADE, null=True, verbose_name=_("end user"), db_column="subject_id")
    type = models.CharField(_("type"), max_length=16, choices=Type)
    name = models.TextField(_("name"), help_text=_("Its role, such as “sister”, until its name is known."))
    named = models.BooleanField(default=True)
    withheld_name = models.TextField(blank=True, default="", help_text="Its name, while a person has ruled that out.")
    is_user = models.BooleanField(default=False, help_text="Whom “I” means in a message that names no speaker.")
    aliases = ArrayField(models.TextField(), default=list, blank=True, verbose_name=_("aliases"))
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("entity")
        verbose_name_plural = _("entities")
        constraints = [
            models.UniqueConstraint(fields=["end_user"], condition=models.Q(is_user=True), name="entity_one_user")
        ]

    def __str__(self) -> str:
        return self.name


class Card(models.Model):
    """One lasting statement. Its sentence, kind, state, confidence and validity are on its memory."""

    class Origin(models.TextChoices):
        SAID = "said", _("Said by the user")
        APP = "app", _("Reported by an app")
        PERSON = "person", _("Written by a reviewer")
        DISTILLED = "distilled", _("Distilled from episodes")
        LLM = "llm", _("Written by the LLM")

    class Stability(models.TextChoices):
        STABLE = "stable", _("Stable")
        CHANGED = "changed", _("Has changed")
        FLIPPING = "flipping", _("Keeps flipping")
        CONTEXTUAL = "contextual", _("Depends on context")

    class Ending(models.TextChoices):
        CHANGE = "change", _("The user stated a change")
        CORRECTION = "correction", _("The user corrected it")
        PARTIAL = "partial", _("The user changed a detail")
        DRIFT = "drift", _("A new value came long after")
        SETTLED = "settled", _("The user settled a conflict")
        REVIEWED = "reviewed", _("A person decided")
        EXPIRED = "expired", _("It ran out")
        PAST = "past", _("It was said of the past")
        MERGED = "merged", _("Merged with its duplicate")
        STALE = "stale", _("What it was written from has changed")

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="card")
    entity = models.ForeignKey(Entity, models.SET_NULL, null=True, related_name="cards", verbose_name=_("about"))
    about = EncryptedTextField(
        blank=True, help_text="An encrypted card names no entity but its speaker. This id stands in."
    )
    attribute = EncryptedTextField(_("attribute"), blank=True)
    value = EncryptedTextField(_("value"), blank=True)
    stance = models.SmallIntegerField(_("stance"), default=1, help_text=_("-1 for a dislike or a denial."))
    context = EncryptedTextField(_("context"), blank=True)
    domains = ArrayField(models.TextField(), default=list, blank=True, verbose_name=_("life domains"))
    details = EncryptedJSONField(
        _("details"), default=dict, blank=True, help_text="The fields of a rule, case or expert."
    )
    marker = models.CharField(max_length=16, blank=True, help_text="How it was said to relate to earlier words.")
    origin = models.CharField(_("origin"), max_length=16, choices=Origin)
    confirmed = models.BooleanField(_("confirmed"), default=False)
    curated = models.BooleanField(default=False, help_text="A person decided about it, so no rebuild may undo that.")
    stability = models.CharField(_("stability"), max_length=16, choices=Stability, default=Stability.STABLE)
    last_said_at = models.DateTimeField(_("last said"))
    utc_offset = models.DurationField(default=timedelta, help_text="That of the clock by which its days end.")
    ending = models.CharField(_("why it ended"), max_length=16, choices=Ending, blank=True)
    replaced_by = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="replaces", verbose_name=_("replaced by")
    )

    class Meta:
        verbose_name = _("card")
        verbose_name_plural = _("cards")
        constraints = [models.CheckConstraint(condition=models.Q(stance__in=[-1, 1]), name="card_stance")]

    def __str__(self) -> str:
        return str(self.memory)

    @property
    def about_id(self) -> UUID | None:
        """The id of whom it is about. Cards with the same one are about the same person or thing."""
        return UUID(self.about) if self.about else self.entity_id

    @property
    def last_day(self) -> date | None:
        """The last date on which it holds, in its own time zone. `services.recall.records` has the same in SQL."""
        if self.memory.valid_until is None:
            return None
        last_moment = self.memory.valid_until - timedelta.resolution
        return max(last_moment.astimezone(fixed_zone(self.utc_offset)).date(), self.memory.said_on)

    @property
    def is_encrypted(self) -> bool:
        return self.memory.is_encrypted

    @property
    def end_user_id(self) -> int | None:
        return self.memory.end_user_id


class Evidence(models.Model):
    """One time that a card's statement was made."""

    card = models.ForeignKey(Card, models.CASCADE, related_name="evidence")
    episode = models.ForeignKey(Memory, models.CASCADE, null=True, related_name="supports")
    origin = models.CharField(_("origin"), max_length=16, choices=Card.Origin)
    digest = models.BigIntegerField(help_text="Of the statement's words, so that reading them again adds nothing.")
    firmness = models.FloatField(_("firmness"))
    at = models.DateTimeField(_("said at"))
    agent_id = models.CharField(_("agent"), max_length=ID_LENGTH, blank=True)
    metadata = models.JSONField(_("metadata"), default=dict, blank=True)

    def __str__(self) -> str:
        return f"{self.episode_id} > {self.card_id}"


class Echo(models.Model):
    """An episode that repeats a card without being its evidence. It is outdated while the card is replaced."""

    card = models.ForeignKey(Card, models.CASCADE, related_name="echoes")
    episode = models.ForeignKey(Memory, models.CASCADE, related_name="echoed")

    def __str__(self) -> str:
        return f"{self.episode_id} ~ {self.card_id}"


class Relation(models.Model):
    """An edge of the graph. Its confidence, validity and evidence are those of its card."""

    source = models.ForeignKey(Entity, models.CASCADE, related_name="outgoing")
    type = models.TextField(_("type"))
    target = models.ForeignKey(Entity, models.CASCADE, related_name="incoming")
    card = models.ForeignKey(Card, models.CASCADE, related_name="relations")
    implied = models.BooleanField(
        help_text="Only taken for granted, as “my sister moved” does a sister. It outlives its card's replacement."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["card", "source", "type", "target"], name="relation_unique")]

    def __str__(self) -> str:
        return f"{self.source_id} {self.type} {self.target_id}"


class ForgetRequest(models.Model):
    """A user's request to forget something, or to keep it off the record. It holds none of their words."""

    end_user = models.ForeignKey(EndUser, models.CASCADE, db_column="subject_id")
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="forget_requests")
    start = models.PositiveIntegerField(help_text="Where it begins in the message's text.")
    end = models.PositiveIntegerField()
    off_the_record = models.BooleanField(help_text="It is about its own message, and nothing said before.")
    speaker = models.CharField(max_length=ID_LENGTH)
    said_at = models.DateTimeField()
    memory_ids = ArrayField(models.UUIDField(), default=list, help_text="What it took, and nobody has restored.")
    restored_ids = ArrayField(models.UUIDField(), default=list)
    endings = models.JSONField(
        default=dict, help_text="By id, why each card that was history already had ended, and what had replaced it."
    )
    created_at = models.DateTimeField(default=timezone.now)
    deleted_at = models.DateTimeField(null=True, help_text="When its words and memories were deleted for good.")

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def due_at(self) -> datetime:
        """The first nightly sweep after this moment deletes what it took."""
        return self.created_at + timedelta(days=policy_of(self.end_user.workspace).forgetting.undo_days)


class Attribute(models.Model):
    """A workspace's word on how many values an attribute has. It overrides what we assume."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, verbose_name=_("workspace"))
    key = models.CharField(_("key"), max_length=100)
    many = models.BooleanField(_("many-valued"))
    description = models.CharField(_("description"), max_length=500, blank=True)

    class Meta:
        verbose_name = _("attribute")
        verbose_name_plural = _("attributes")
        constraints = [models.UniqueConstraint(fields=["workspace", "key"], name="attribute_unique")]

    def __str__(self) -> str:
        return self.key
