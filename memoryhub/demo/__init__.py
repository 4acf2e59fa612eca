"""The sample workspace of `up --demo`: weeks of use, played through the services that real requests go through."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils import timezone

from layers.core.models import EndUser, Memory, Workspace
from layers.core.workspaces import ensure_workspace, lock_owner
from memoryhub.demo import history, stage, usage
from memoryhub.demo.stage import ACTOR, SampleStage, read

WORKSPACE = "demo"
LANGUAGES = ["english", "chinese"]
OPENED_DAYS_AGO = 151


@transaction.atomic
def load(announce: Callable[[str], None]) -> None:
    """Fill the sample workspace, unless it is filled already.

    It is one transaction: no worker or scheduler sees half a history, and an interrupted load leaves nothing.
    """
    end = timezone.now()

    def opening() -> stage.Script:
        yield end - timedelta(days=OPENED_DAYS_AGO)
        ensure_workspace(name=WORKSPACE, actor=ACTOR)

    stage.play([opening()], until=end)
    workspace = Workspace.objects.get(name=WORKSPACE)
    lock_owner(workspace.pk, None)
    if any(model.objects.filter(workspace=workspace).exists() for model in (EndUser, Memory)):
        announce(f'The workspace "{WORKSPACE}" is already filled, and stays as it is.')
        return
    announce(f'Loading the sample workspace "{WORKSPACE}".')
    stage.play(_scripts(SampleStage(workspace, end)), until=end)
    stage.date_the_rest(workspace)


def _scripts(stage: SampleStage) -> Iterator[stage.Script]:
    yield from history.knowledge_scripts(stage, read("knowledge"))
    for sample in map(read, LANGUAGES):
        for conversation in sample["conversation"]:
            yield history.converse(stage, conversation, ZoneInfo(sample["time_zone"]))
    yield from history.run_scripts(stage, read("runs"))
    yield from usage.question_scripts(stage, read("questions"))
    yield from usage.upkeep_scripts(stage, read("upkeep"))
