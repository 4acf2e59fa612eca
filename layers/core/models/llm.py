from django.db import models

from layers.core.models.owners import Workspace


class LlmUse(models.Model):
    """What the LLM did for a workspace on one of its days, for one purpose."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    day = models.DateField()
    purpose = models.CharField(max_length=16)
    calls = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    prompt_tokens = models.PositiveBigIntegerField(default=0)
    completion_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "day", "purpose"], name="llm_use_unique")]

    def __str__(self) -> str:
        return f"{self.day} {self.purpose}"
