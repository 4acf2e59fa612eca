"""The narrow table that search reads."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.utils import timezone

from layers.core.fields import BitsField, EmbeddingField
from layers.core.models.memories import Layer, Memory, State
from layers.core.models.owners import Subject, Workspace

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
    subject = models.ForeignKey(Subject, models.CASCADE, null=True, db_index=False)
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
            models.Index(fields=["subject", "digest"], name="passage_by_subject"),
            models.Index(fields=["workspace"], condition=models.Q(subject=None), name="passage_workspace_wide"),
            models.Index(fields=["thread", "position"], condition=models.Q(whole=True), name="passage_by_turn"),
            # All that `layers.recall.surveying` reads, in a seventh of the table's bytes.
            models.Index(
                fields=["subject", "workspace"],
                include=["id", "memory", "space", "layer", "state", "traits", "signs"],
                condition=models.Q(whole=True),
                name="passage_signs",
            ),
            # A pending list would be read through by every recall.
            GinIndex(fields=["terms"], condition=models.Q(whole=True), fastupdate=False, name="passage_by_term"),
        ]

    def __str__(self) -> str:
        return f"{self.memory_id} [{self.start}:{self.end}]"
