"""Taking runs out of what was learned from them. Call it under the workspace's lock."""

from django.db.models import F, QuerySet

from layers.core.models import Memory, Revision, Workspace
from layers.core.policy import policy_of
from layers.procedural import evidence, topics
from layers.procedural.models import Run, Skill, Topic
from layers.procedural.proposing import mine_topic
from layers.procedural.skills import CENTRE


def remove_runs(workspace: Workspace, runs: QuerySet[Run], *, actor: str) -> int:
    """A skill that a person has judged stays as they saw it, with new counts. Mining words its own again."""
    touched = list(Topic.objects.filter(pk__in=runs.values("topic")))
    removed = runs.only("pk").delete()[1].get(Run._meta.label, 0)
    for topic in touched:
        own = topic.skills.filter(curated=False)
        own.update(drafted_from=0)
        mine_topic(topic, policy_of(workspace).skills, actor=actor)
        Memory.objects.filter(skill__in=own.filter(state=Skill.State.RETIRED)).delete()
        Revision.objects.filter(memory__skill__in=own).exclude(version=F("memory__version")).delete()
        for skill in topic.skills.all():
            if (centre := evidence.centre_on(topic, skill.routes)) is not None:
                skill.memory.passages.filter(digest=CENTRE).update(vector=centre)
        topics.centre_again(topic)
    return removed
