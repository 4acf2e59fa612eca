"""What an export holds, and in which order: a row comes after the rows of other types that it names."""

import builtins
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Exists, Field, Model, OuterRef, Q, QuerySet, Subquery

from layers.core import models
from layers.core.sql import EmbeddingField
from layers.episodic.models import Episode
from layers.procedural import models as procedural
from layers.procedural.skills import CENTRE
from layers.semantic import models as semantic
from layers.working import models as working
from services.evaluation import models as evaluation
from services.llm.models import Advice, Proposal
from services.media import files
from services.media.file_types import identify
from services.media.models import Attachment, Extract
from services.store.models import Item

FORMAT, VERSION = "memoryhub-export", 1
# References to these mean nothing in another hub.
LOCAL = (models.Workspace, models.EmbeddingSpace, models.Job)


@dataclass(frozen=True)
class Table:
    """One type of row in an export, and how to find a workspace's or a user's rows of it."""

    type: str
    model: builtins.type[Model]
    to_workspace: str = "workspace"
    to_user: tuple[str, ...] = ()
    """The lookups by any of which a row is a user's. With none, only a workspace's export has the table."""
    naming: tuple[str, ...] = ()
    """The columns, other than references, in which UUIDs are ids of ours."""
    hints: Mapping[str, Subquery] = field(default_factory=dict)
    """Further keys in the file: what a restore must know of rows that are left out."""

    def columns(self) -> dict[str, "Field[Any, Any]"]:
        """Return the fields by their keys in the file, where `type` is taken. A reference is written as an id."""
        renamed = {"type": f"{self.type}_type", "end_user": "user"}
        return {
            renamed.get(column.name, column.name): column
            for column in self.model._meta.concrete_fields
            if not isinstance(column, EmbeddingField) and column.related_model not in LOCAL
        }

    def owners(self) -> list[str]:
        """Return the names of the references to the rows that a row is part of."""
        references = {column.name for column in self.columns().values() if column.is_relation}
        return sorted({lookup.partition("__")[0] for lookup in (self.to_workspace, *self.to_user)} & references)

    def rows(
        self, workspace: models.Workspace, end_user: models.EndUser | None, also: Q | None = None
    ) -> QuerySet[Any]:
        """Return the workspace's rows, or with `end_user` only theirs and those that `also` matches."""
        every = self.model._default_manager.all()
        if end_user is None:
            return every.filter(**{self.to_workspace: workspace}).order_by("pk")
        theirs = also or Q(pk__in=[])
        for lookup in self.to_user:
            theirs |= Q(pk__in=every.filter(**{lookup: end_user.pk}).values("pk"))
        return every.filter(theirs).order_by("pk")


def _owned(name: str, model: type[Model], through: str = "") -> Table:
    """Describe a table whose rows are always a user's."""
    prefix = f"{through}__" if through else ""
    return Table(name, model, f"{prefix}end_user__workspace", (f"{prefix}end_user",))


def _shared(name: str, model: type[Model], through: str = "", **more: Any) -> Table:
    """Describe a table whose rows are a user's or the whole workspace's."""
    prefix = f"{through}__" if through else ""
    return Table(name, model, f"{prefix}workspace", (f"{prefix}end_user",), **more)


_PASSAGES = models.Passage.objects.filter(memory=OuterRef("pk"))
_TRAITS = Subquery(_PASSAGES.filter(whole=True).values("traits")[:1])
_CENTRED = Exists(_PASSAGES.filter(digest=CENTRE))
_WAITING = Exists(models.Job.objects.filter(pk=OuterRef("job")).exclude(state=models.Job.State.DONE))


TABLES = [
    Table("policy_version", models.PolicyVersion),
    Table("policy_draft", models.PolicyDraft),
    Table("attribute", semantic.Attribute),
    Table("user", models.EndUser, to_user=("pk",)),
    _shared("memory", models.Memory),
    _shared("revision", models.Revision, "memory"),
    _shared("usage", models.Usage, "memory"),
    _shared("forgotten", models.Forgotten, "memory"),
    _shared("trace", models.Trace, naming=("reading", "candidates", "loaded", "skills")),
    Table("feedback", models.Feedback, to_user=("memory__end_user", "trace__end_user")),
    _owned("conversation", working.Conversation),
    _owned("message", working.Message, "conversation"),
    _shared("source", working.Source, "memory"),
    _shared("episode", Episode, "memory", hints={"traits": _TRAITS}),
    _shared("attachment", Attachment),
    _shared("extract", Extract, "memory"),
    _owned("store_item", Item),
    _shared("entity", semantic.Entity),
    _shared("card", semantic.Card, "memory", naming=("about",)),
    _shared("evidence", semantic.Evidence, "card__memory"),
    _shared("echo", semantic.Echo, "card__memory"),
    _shared("relation", semantic.Relation, "card__memory"),
    Table(
        "forget_request",
        semantic.ForgetRequest,
        "end_user__workspace",
        ("end_user",),
        naming=("memory_ids", "restored_ids", "endings"),
    ),
    _shared("review_item", models.ReviewItem, naming=("undo",)),
    _shared("proposal", Proposal, "item", naming=("sources",)),
    _shared("advice", Advice, "item"),
    Table("topic", procedural.Topic),
    _shared("run", procedural.Run, hints={"waiting": _WAITING}),
    Table("skill", procedural.Skill, naming=("family",), hints={"centred": _CENTRED}),
    Table("transition", procedural.Transition, "skill__workspace"),
    _shared("credit", procedural.Credit, "run", naming=("turn",)),
    Table("golden_set", evaluation.GoldenSet, to_user=("questions__end_user",)),
    _shared("golden_question", evaluation.GoldenQuestion),
    _shared("expectation", evaluation.Expectation, "question"),
    Table("evaluation", evaluation.Evaluation),
    _shared("result", evaluation.Result, "question", naming=("answers", "leaked")),
    Table("alert", evaluation.Alert, naming=("drop",)),
]


# --- Attachments, whose bytes travel on their line in base64

KEY = "content"


def content_of(attachment_id: UUID, end_user_id: int) -> str | None:
    """Return an attachment's bytes in base64. None if the file is gone, so that the rest can still be saved."""
    try:
        return b64encode(files.read(Attachment(pk=attachment_id, end_user_id=end_user_id))).decode()
    except files.FileMissing:
        return None


def store_content(attachment: Attachment, content: str) -> None:
    """Write an attachment's file from base64. Its type comes from its bytes, as an upload's does."""
    media = identify(b64decode(content, validate=True))
    attachment.kind, attachment.content_type = media.format.kind, media.format.content_type
    files.remove(attachment)  # what a killed restore left
    files.write(attachment, media.data)
