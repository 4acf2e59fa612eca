"""The table of episodes."""

from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.translation import gettext_lazy as _

from layers.core.models import Memory
from layers.language.statements.claim import Reading
from layers.working.models import Conversation, Role


class EpisodeKind(models.TextChoices):
    CONVERSATION = "conversation", _("Conversation")
    ACTION = "action", _("Action")
    OBSERVATION = "observation", _("Observation")
    REFLECTION = "reflection", _("Reflection")
    SUMMARY = "summary", _("Summary")


class Episode(models.Model):
    """One thing that was said or done. Its text, kind, speaker, dates and version are on its memory."""

    class Emotion(models.TextChoices):
        NEUTRAL = "neutral", _("Neutral")
        POSITIVE = "positive", _("Positive")
        NEGATIVE = "negative", _("Negative")
        MIXED = "mixed", _("Mixed")

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="episode")
    conversation = models.ForeignKey(
        Conversation, models.CASCADE, null=True, related_name="episodes", db_index=False, verbose_name=_("conversation")
    )
    position = models.PositiveIntegerField(
        _("position"), null=True, help_text=_("Its place among the conversation's episodes.")
    )
    role = models.CharField(_("role"), max_length=16, choices=Role)
    entities = ArrayField(models.TextField(), default=list, blank=True, verbose_name=_("entities"))
    emotion = models.CharField(_("emotion"), max_length=16, choices=Emotion)
    reading = models.JSONField(
        null=True,
        editable=False,
        help_text="How each sentence was read, without its words. Null if never noted, empty once the words changed.",
    )

    class Meta:
        verbose_name = _("episode")
        verbose_name_plural = _("episodes")
        constraints = [models.UniqueConstraint(fields=["conversation", "position"], name="episode_position_unique")]

    def __str__(self) -> str:
        return str(self.memory)

    def note(self, reading: Reading, *, threshold: float) -> None:
        """Keep each sentence's place, odds and kinds, and the odds that it needed. Nothing is saved."""
        sentences = [[*one.span, round(one.odds, 3), list(one.kinds)] for one in reading.sentences]
        self.reading = {"threshold": threshold, "sentences": sentences}

    def discreet(self) -> Self:
        """Clear the entities and emotion if the text is encrypted, since they would give it away.

        Return the episode.
        """
        if self.memory.is_encrypted:
            self.entities, self.emotion = [], ""
        return self
