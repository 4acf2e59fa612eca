"""The LLM's tables: the work that waits for it, and its texts that wait for a reviewer."""

from django.db import models

from layers.core.models import Job, Memory, ReviewItem
from layers.core.models.memories import EXTRACTOR_LENGTH
from layers.working.models import Message

MOST_TRIES = 3


class Errand(models.Model):
    """One thing that is left for the LLM to do. It goes when it is done, and holds no text."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="errands")
    purpose = models.CharField(max_length=16)
    memory = models.ForeignKey(Memory, models.CASCADE, null=True, related_name="+")
    message = models.ForeignKey(Message, models.CASCADE, null=True, related_name="+")
    item = models.ForeignKey(ReviewItem, models.CASCADE, null=True, related_name="+")
    tries = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.purpose


class Proposal(models.Model):
    """A text of the LLM's that its source does not bear out. It is no memory until a person accepts it."""

    item = models.OneToOneField(ReviewItem, models.CASCADE, primary_key=True, related_name="proposal")
    purpose = models.CharField(max_length=16)
    text = models.TextField()
    kind = models.CharField(max_length=32, blank=True, help_text="Of the card that it would be.")
    faults = models.JSONField(help_text="Pairs of a `grounding.Cause` and the words at fault.")
    extractor = models.CharField(max_length=EXTRACTOR_LENGTH)
    sources = models.JSONField(default=dict, help_text="The versions of the memories that it was written from, by id.")

    def __str__(self) -> str:
        return str(self.pk)


class Advice(models.Model):
    """How the LLM would settle a conflict. Only a reviewer does."""

    item = models.OneToOneField(ReviewItem, models.CASCADE, primary_key=True, related_name="advice")
    decision = models.CharField(max_length=32)
    reason = models.TextField(blank=True)
    extractor = models.CharField(max_length=EXTRACTOR_LENGTH)
    words = models.BigIntegerField(help_text="A digest of the two texts that it judged.")

    def __str__(self) -> str:
        return self.decision
