"""Counts that outlive what they count. They hold no user's words or id.

No key here is a constraint, so that counting never holds up a deletion. `counting` clears up after one.
"""

from django.db import models

from layers.core.models import Workspace
from layers.core.models.owners import ID_LENGTH


class Event(models.Model):
    """Something not counted yet. The triggers of migration 0002 write it, in the transaction where it happens."""

    class Kind(models.TextChoices):
        RECALL = "recall"
        MEMORY = "memory"
        FEEDBACK = "feedback"
        EMBEDDING = "embedding"

    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    at = models.DateTimeField()
    agent_id = models.CharField(max_length=ID_LENGTH, blank=True)
    kind = models.CharField(max_length=16, choices=Kind)
    facts = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["workspace", "id"], name="event_by_workspace")]

    def __str__(self) -> str:
        return self.kind


class Rollup(models.Model):
    """A workspace's counts, summed over some stretch of time."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_constraint=False, db_index=False, related_name="+")
    counts = models.JSONField(default=dict, help_text="As `Figures` reads them.")

    class Meta:
        abstract = True


class Total(Rollup):
    """All that a workspace has counted. Whoever changes its rollups locks this row first."""

    time_zone = models.CharField(max_length=64, help_text="The one that its days were cut in.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace"], name="total_unique")]

    def __str__(self) -> str:
        return str(self.workspace_id)


class Quarter(Rollup):
    """The counts of fifteen minutes.

    Every time zone's midnight falls between two, so days can be cut again from these.
    """

    start = models.DateTimeField()
    agent_id = models.CharField(max_length=ID_LENGTH, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "start", "agent_id"], name="quarter_unique")]

    def __str__(self) -> str:
        return self.start.isoformat()


class Day(Rollup):
    """A workspace's counts for one day of its own time zone."""

    day = models.DateField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "day"], name="day_unique")]

    def __str__(self) -> str:
        return self.day.isoformat()


class AgentDay(Rollup):
    """One agent's part of a `Day`."""

    day = models.DateField()
    agent_id = models.CharField(max_length=ID_LENGTH, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "day", "agent_id"], name="agent_day_unique")]

    def __str__(self) -> str:
        return f"{self.day} {self.agent_id}"


class MemoryDay(models.Model):
    """A memory's loads in a day of the time zone then in force. It goes with its memory."""

    pk = models.CompositePrimaryKey("memory_id", "day")
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_constraint=False, db_index=False, related_name="+")
    memory_id = models.UUIDField()
    day = models.DateField()
    loads = models.PositiveIntegerField()

    class Meta:
        indexes = [models.Index(fields=["workspace", "day", "-loads"], name="memory_day_by_loads")]

    def __str__(self) -> str:
        return f"{self.day} {self.memory_id}"


class Pulse(models.Model):
    """When a background process was last seen at work."""

    class Process(models.TextChoices):
        WORKER = "worker"
        SCHEDULER = "scheduler"

    process = models.CharField(max_length=16, choices=Process, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.process
