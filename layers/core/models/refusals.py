from django.db import models
from django.utils import timezone

from layers.core.models.owners import Workspace


class Refusal(models.Model):
    """A day's writes for one user that were refused for one cause. It holds neither their words nor their id."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    user = models.CharField(max_length=64, help_text="A keyed hash of the user_id.")
    day = models.DateField()
    route = models.CharField(max_length=32)
    field = models.CharField(max_length=120, blank=True)
    code = models.CharField(max_length=32)
    count = models.PositiveIntegerField(default=1)
    first_at = models.DateTimeField(default=timezone.now)
    last_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "user", "day", "route", "field", "code"], name="refusal_unique"
            )
        ]
        indexes = [models.Index(fields=["workspace", "-last_at"], name="refusal_by_workspace")]

    def __str__(self) -> str:
        return f"{self.route}: {self.code}"
