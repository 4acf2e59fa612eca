"""Restoring an export into any workspace: the whole file is checked first, and then stored in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db import DataError, IntegrityError, connection, transaction
from django.db.models import prefetch_related_objects
from django.utils.translation import gettext

from layers.core import audit, inference
from layers.core.embeddings import Embeddings, current_space, text_digest
from layers.core.jobs import enqueue
from layers.core.models import EndUser, Forgotten, Job, Memory, Passage, PolicyDraft, PolicyVersion, Trace, Workspace
from layers.core.models.encryption import keyed_digest
from layers.core.models.memories import DORMANT
from layers.core.passages import BY_ASSISTANT, Indexing, build_passages
from layers.core.policy import Policy, policy_of, with_retired_told, without_retired
from layers.core.workspaces import lock_owner, set_time_zone
from layers.episodic.models import Episode, EpisodeKind
from layers.language.sentences import sentences
from layers.procedural import drafting, runs, skills, topics
from layers.procedural.models import Run, Skill, Topic
from layers.procedural.runs import LEARN_TASK
from layers.semantic import cards
from layers.semantic.cards import fill_in
from layers.semantic.models import Card, Evidence
from layers.semantic.rulings import apply_rulings
from layers.semantic.time_zones import offset_of
from layers.working.models import Conversation, Message, Role
from layers.working.posting import REMEMBER_TASK, content_digest
from services.evaluation.golden import Manner, question_digest
from services.evaluation.models import Evaluation, Expectation, GoldenQuestion, Result
from services.formats.encrypted_files import temporary_file
from services.media import file_types, files, job
from services.media.models import Attachment
from services.store import items
from services.store.models import Item
from services.transfer import tables
from services.transfer.export_rows import (
    ALREADY_HERE,
    LEFT_OUT,
    ExportHeader,
    IdMap,
    Row,
    RowBatch,
    RowBuilder,
    altered,
    batches,
    verify,
)

# --- Values that an export lacks, or that are keyed to another hub


def fill_in_additions(instance: object, row: Row) -> None:
    """Fill in the fields that an export from an earlier release does not have."""
    match instance:
        case Card() if "utc_offset" not in row:
            instance.utc_offset = offset_of(instance)
        case Evidence() if "metadata" not in row:
            fill_in(instance)


def key_again(row: object) -> None:
    """Work out an encrypted text's digest again for its new owner, since it is keyed to one user of one hub."""
    match row:
        case Message(is_encrypted=True):
            row.digest = keyed_digest(content_digest(row, None), row.end_user_id)
        case GoldenQuestion(is_encrypted=True):
            digest = question_digest(row.query, Manner.model_validate(row.asked))
            row.digest = str(keyed_digest(int(digest, 16), row.end_user_id))
        case Evidence() if row.card.is_encrypted or (row.episode and row.episode.is_encrypted):
            row.digest = keyed_digest(text_digest(_words_of(row)), row.card.end_user_id)


def _words_of(evidence: Evidence) -> str:
    """Return what evidence said: the card's first words if its episode has them, or the likeliest sentence."""
    first = evidence.card.memory.revisions.earliest("version").text
    if evidence.episode is None or first in evidence.episode.text:
        return first
    return next(iter(get_close_matches(first, sentences(evidence.episode.text), n=1, cutoff=0)), first)


# --- Indexing, since an export has no vectors or terms

EmbeddingsOf = Callable[[int | None], Embeddings]


def index_episodes(made: Sequence[tuple[Episode, Row]], embeddings_of: EmbeddingsOf) -> None:
    by_user = defaultdict[int | None, list[tuple[Memory, Indexing]]](list)
    for episode, row in made:
        by_user[episode.memory.end_user_id].append((episode.memory, _indexing(episode, row.get("traits"))))
    _store([passage for user, own in by_user.items() for passage in build_passages(own, embeddings_of(user))])


def index_cards(made: Sequence[tuple[Card, Row]], embeddings_of: EmbeddingsOf) -> None:
    new = [card for card, _ in made]
    prefetch_related_objects(new, "entity")
    _store([passage for card in new for passage in cards.passages_of(card, embeddings_of(card.end_user_id))])


def index_items(made: Sequence[tuple[Item, Row]], embeddings_of: EmbeddingsOf) -> None:
    prefetch_related_objects([item for item, _ in made], "memory")
    _store([passage for item, _ in made for passage in items.passages_of(item, embeddings_of(item.end_user_id))])


def index_runs(made: Sequence[tuple[Run, Row]], embeddings_of: EmbeddingsOf) -> None:
    read = [run for run, _ in made if run.route]
    for run in read:
        run.vector, run.space_id = runs.task_vector(run.gist), embeddings_of(run.end_user_id).space_id
    Run.objects.bulk_update(read, ["vector", "space"])


def index_skills(made: Sequence[tuple[Skill, Row]], embeddings_of: EmbeddingsOf) -> None:
    for skill, row in made:
        centre = None
        if skill.topic and row.get("centred"):
            centre = drafting.centre_on(skill.topic, skill.routes)
        _store(skills.passages_of(skill.memory, skill.content, centre))


INDEXERS: dict[type, Callable[[Any, EmbeddingsOf], None]] = {
    Episode: index_episodes,
    Card: index_cards,
    Item: index_items,
    Run: index_runs,
    Skill: index_skills,
}


def _indexing(episode: Episode, traits: int | None) -> Indexing:
    """Work out how an episode was indexed when it was written."""
    is_summary = episode.memory.kind == EpisodeKind.SUMMARY
    if traits is None:
        is_reply = episode.role == Role.ASSISTANT and episode.memory.kind == EpisodeKind.CONVERSATION
        traits = BY_ASSISTANT if is_reply or is_summary else 0
    is_message = episode.position is not None
    return Indexing(
        thread=episode.conversation_id if is_message else None,
        position=episode.position,
        entities=episode.entities,
        by_sentence=episode.role == Role.USER if is_message else not is_summary,
        traits=traits,
    )


def _store(passages: list[Passage]) -> None:
    forgotten = Forgotten.objects.filter(memory__in={passage.memory_id for passage in passages})
    dormant = set(forgotten.values_list("pk", flat=True))
    for passage in passages:
        passage.state = DORMANT if passage.memory_id in dormant else passage.state
    Passage.objects.bulk_create(passages)


# --- Jobs


def queue_unread(made: Sequence[tuple[object, Row]]) -> None:
    """Give a new job to each row that was waiting for one, as jobs are not exported. Call it before storing."""

    @cache
    def job_of(conversation: Conversation) -> Job:
        return _queue(conversation.end_user, REMEMBER_TASK)

    for one, row in made:
        match one:
            case Message(outcome=Message.Outcome.PENDING | Message.Outcome.FAILED):
                one.job, one.outcome, one.tries, one.error = job_of(one.conversation), Message.Outcome.PENDING, 0, ""
            case Attachment(state=Attachment.State.PENDING):
                one.job, one.tries = _queue(one.end_user, job.TASK, Job.Lane.MEDIA), 0
            case Run() if row.get("waiting"):
                one.job = _queue(one.end_user, LEARN_TASK)


def _queue(end_user: EndUser, task: str, lane: str = Job.Lane.MAIN) -> Job:
    return enqueue(workspace_id=end_user.workspace_id, end_user=end_user, task=task, lane=lane)


# --- One restore

LOCK_NAME = "memoryhub.restore_export"
RUNS_FILED_AT_ONCE = 2000
# What a row with a missing or senseless value ends in. Their messages may quote it.
_FAULTS = (
    file_types.UnreadableMedia,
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
    """Restore an export, whole or, after `UnreadableFile`, not at all.

    Return how many rows were added, by type, and how many were `duplicates` or `left_out`.
    """
    space_id = current_space()
    with temporary_file(settings.MEMORYHUB_HOME) as copy, closing(IdMap(workspace)) as ids:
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
    """One restore under way: `take` each batch, and then `finish`."""

    def __init__(
        self, workspace: Workspace, header: ExportHeader, ids: IdMap, space_id: int, undoing: ExitStack
    ) -> None:
        self._workspace, self._header, self._ids = workspace, header, ids
        self._space_id, self._undoing = space_id, undoing
        self._counts = Counter[str]()
        self._takes_settings = header.scope == "workspace" and _is_unused(workspace)
        self._policy_version = (header.workspace if self._takes_settings else workspace).policy_version

    def take(self, batch: RowBatch) -> None:
        model = batch.table.model
        if model in (PolicyVersion, PolicyDraft) and not self._takes_settings:
            return
        try:
            if model is PolicyVersion:  # every workspace begins with the same first one
                batch.rows[:] = [row for row in batch.rows if row["version"] != 1]
            rows = RowBuilder(batch, self._workspace, self._ids, self._counts)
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
        for end_user in EndUser.objects.filter(pk__in=list(self._ids.added(EndUser))).exclude(has_rulings=True):
            apply_rulings(end_user, actor=actor)
        counts = dict(+self._counts)
        if counts.keys() - {ALREADY_HERE, LEFT_OUT}:
            details: dict[str, Any] = counts
            audit.record(
                workspace_id=self._workspace.pk, actor=actor, action="export.restore", target=self._workspace, **details
            )
        return counts

    def _embeddings_of(self, end_user_id: int | None) -> Embeddings:
        return Embeddings(self._workspace.pk, end_user_id, space_id=self._space_id)

    def _fit(self, instance: object, row: Row) -> None:
        """Set the values that depend on the hub or the workspace."""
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
            case Attachment() if row.get(tables.KEY):
                self._undoing.callback(files.remove, Attachment(pk=instance.pk))
                tables.store_content(instance, row[tables.KEY])
            case Result():
                for answer in instance.answers:
                    answer["expectation"] = self._ids.get(Expectation, answer["expectation"]).id or 0
                    if (miss := answer.get("miss")) and miss.get("message_id"):
                        miss["message_id"] = self._ids.get(Message, miss["message_id"]).id

    def _settle_topics(self) -> None:
        """Centre the new topics on their runs, and file the runs that have no topic."""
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
    """Say whether a workspace is new. Only then may a file set its policy, which rules forgetting and LLM use."""
    is_used = any(model.objects.filter(workspace=workspace).exists() for model in (EndUser, PolicyDraft))
    return workspace.policy_version == 1 and not is_used
