"""One restore: the whole file is checked first, and then stored in one transaction."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db import DataError, IntegrityError, connection, transaction
from django.utils.translation import gettext

from layers.core import audit, inference
from layers.core.embeddings import Embeddings
from layers.core.models import Memory, PolicyDraft, PolicyVersion, Subject, Trace, Workspace
from layers.core.policy import Policy, policy_of
from layers.core.retired_settings import with_retired_told, without_retired
from layers.core.spaces import current_space
from layers.core.workspaces import lock_owner, set_time_zone
from layers.evaluation.models import Evaluation, Expectation, Result
from layers.media import files, formats
from layers.media.models import Attachment
from layers.procedural import topics
from layers.procedural.models import Run, Topic
from layers.semantic.withholding import apply_rulings
from layers.transfer import contents
from layers.transfer.formats.encrypted import temporary_file
from layers.transfer.restoring.additions import fill_in_additions
from layers.transfer.restoring.digests import key_again
from layers.transfer.restoring.ids import Ids
from layers.transfer.restoring.indexing import INDEXERS
from layers.transfer.restoring.lines import Batch, Header, altered, batches, verify
from layers.transfer.restoring.rows import ALREADY_HERE, LEFT_OUT, Row, Rows
from layers.transfer.restoring.unread import queue_unread
from layers.working.models import Message

LOCK_NAME = "memoryhub.restore_export"
RUNS_FILED_AT_ONCE = 2000
# What a row with a missing or senseless value ends in. Their messages may quote it.
_FAULTS = (
    formats.Unreadable,
    DataError,
    IntegrityError,
    ValidationError,
    ObjectDoesNotExist,
    ValueError,
    TypeError,
    KeyError,
    AttributeError,
    RecursionError,
)


def restore_export(*, workspace: Workspace, lines: Iterable[bytes], actor: str) -> dict[str, int]:
    """Return the rows added, by type, and the `duplicates` and those `left_out`. After `Unreadable`, none is stored."""
    space_id = current_space()
    with temporary_file(settings.MEMORYHUB_HOME) as copy, closing(Ids(workspace)) as ids:
        header = verify(lines, copy)
        with ExitStack() as undoing:
            with transaction.atomic():
                with connection.cursor() as cursor:  # two restores of one file must not both take its ids for free
                    cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [LOCK_NAME])
                restore = _Restore(Workspace.objects.get(pk=workspace.pk), header, ids, space_id, undoing)
                for batch in batches(copy):
                    restore.take(batch)
                counts = restore.finish(actor)
            undoing.pop_all()
    workspace.refresh_from_db()
    return counts


class _Restore:
    def __init__(self, workspace: Workspace, header: Header, ids: Ids, space_id: int, undoing: ExitStack) -> None:
        self._workspace, self._header, self._ids = workspace, header, ids
        self._space_id, self._undoing = space_id, undoing
        self._counts = Counter[str]()
        self._takes_settings = header.scope == "workspace" and _is_unused(workspace)
        self._policy_version = (header.workspace if self._takes_settings else workspace).policy_version

    def take(self, batch: Batch) -> None:
        model = batch.table.model
        if model in (PolicyVersion, PolicyDraft) and not self._takes_settings:
            return
        try:
            if model is PolicyVersion:  # every workspace begins with the same first one
                batch.rows[:] = [row for row in batch.rows if row["version"] != 1]
            rows = Rows(batch, self._workspace, self._ids, self._counts)
            made = rows.new()
            for instance, row in made:
                self._fit(instance, row)
            queue_unread(made)
            rows.store(made)
            if index := INDEXERS.get(model):
                index(made, self._embeddings_of)
        except _FAULTS as error:
            fault = {"type": batch.table.type, "place": batch.where, "error": type(error).__name__}
            raise altered(gettext("the %(type)s on %(place)s cannot be stored (%(error)s)") % fault) from None

    def finish(self, actor: str) -> dict[str, int]:
        try:
            connection.check_constraints()
        except IntegrityError:
            raise altered(gettext("a row names another that it does not have")) from None
        lock_owner(self._workspace.pk, None)
        self._settle_topics()
        if self._takes_settings:
            self._adopt_settings(actor)
        # A file from before statements were withheld has rulings that were never applied.
        for subject in Subject.objects.filter(pk__in=list(self._ids.added(Subject))).exclude(has_rulings=True):
            apply_rulings(subject, actor=actor)
        counts = dict(+self._counts)
        if counts.keys() - {ALREADY_HERE, LEFT_OUT}:
            details: dict[str, Any] = counts
            audit.record(
                workspace_id=self._workspace.pk, actor=actor, action="export.restore", target=self._workspace, **details
            )
        return counts

    def _embeddings_of(self, subject_id: int | None) -> Embeddings:
        return Embeddings(self._workspace.pk, subject_id, space_id=self._space_id)

    def _fit(self, instance: object, row: Row) -> None:
        """See to the values that depend on the hub or the workspace."""
        key_again(instance)
        fill_in_additions(instance, row)
        match instance:
            case PolicyVersion():
                instance.reason = with_retired_told(instance.reason, instance.overrides)
                instance.overrides = without_retired(instance.overrides)
                Policy.model_validate(instance.overrides)
            case Evaluation():
                instance.policy_version = min(instance.policy_version, self._policy_version)
                instance.draft_policy = instance.draft_policy and without_retired(instance.draft_policy)
            case Trace():
                instance.policy_version = min(instance.policy_version, self._policy_version)
            case Topic():  # until its runs are here
                instance.space_id = self._space_id
                instance.centre = np.zeros(inference.embedder_identity().dimensions, dtype=np.float32)
            case Memory(metadata={"media_id": str(named)}):
                self._ids.meet(named)
                instance.metadata["media_id"] = self._ids.renamed(named)
            case Attachment() if row.get(contents.KEY):
                self._undoing.callback(files.remove, Attachment(pk=instance.pk))
                contents.store_content(instance, row[contents.KEY])
            case Result():
                for answer in instance.answers:
                    answer["expectation"] = self._ids.get(Expectation, answer["expectation"]).id or 0
                    if (miss := answer.get("miss")) and miss.get("message_id"):
                        miss["message_id"] = self._ids.get(Message, miss["message_id"]).id

    def _settle_topics(self) -> None:
        for pk in self._ids.added(Topic):
            topic = Topic.objects.get(pk=pk)
            topics.centre_again(topic)
            if topic.pk is None:  # it had no runs but those that were here
                self._counts.update({"topic": -1, ALREADY_HERE: 1})
        loose = Run.objects.filter(workspace=self._workspace, topic=None, space=self._space_id).order_by("pk")
        while self._counts["run"] and (runs := list(loose.defer("calls", "sketches")[:RUNS_FILED_AT_ONCE])):
            topics.file_runs(runs, policy_of(self._workspace).skills)

    def _adopt_settings(self, actor: str) -> None:
        if not PolicyVersion.objects.filter(workspace=self._workspace, version=self._policy_version).exists():
            raise altered(gettext("it lacks the policy that its header names"))
        Workspace.objects.filter(pk=self._workspace.pk).update(policy_version=self._policy_version)
        if (zone := self._header.workspace.time_zone) != self._workspace.time_zone:
            set_time_zone(workspace=self._workspace, time_zone=zone, actor=actor)


def _is_unused(workspace: Workspace) -> bool:
    """Only then may a file set the policy, which decides what is forgotten and what goes to an LLM."""
    is_used = any(model.objects.filter(workspace=workspace).exists() for model in (Subject, PolicyDraft))
    return workspace.policy_version == 1 and not is_used
