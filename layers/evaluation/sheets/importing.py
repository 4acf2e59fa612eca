"""Golden questions from a file. Each row stands or falls alone, and uploading it twice adds nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import ValidationError

from layers.core.errors import InvalidInput
from layers.core.models import Subject, Trace, Workspace
from layers.core.workspaces import find_subject
from layers.evaluation.asking import Manner
from layers.evaluation.golden import add_question, ensure_set
from layers.evaluation.models import GoldenQuestion
from layers.evaluation.sheets.answers import Named, memories_of, resolve
from layers.evaluation.sheets.reading import Row, read_sheet
from layers.evaluation.sheets.times import moment_of
from layers.language.written_times import is_day_first


@dataclass(frozen=True)
class Skipped:
    row: int
    reason: str
    column: str = ""
    question: str = ""


@dataclass
class Report:
    added: int = 0
    extended: int = 0
    unchanged: int = 0
    """These three count questions, of which one may take several rows."""
    skipped: list[Skipped] = field(default_factory=list)
    guesses: list[tuple[int, Named]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_questions(*, workspace: Workspace, data: bytes, actor: str, set_name: str = "") -> Report:
    """`set_name` is for the rows that name no set."""
    sheet = read_sheet(data)
    before = dict(GoldenQuestion.objects.filter(workspace=workspace).values_list("pk", "revision"))
    report, after = Report(notes=sheet.notes), dict[UUID, int]()
    day_first = is_day_first(row.cells.get("at", "") for row in sheet.rows)
    for row in sheet.rows:
        try:
            question, guesses = _import_row(workspace, row, actor, set_name, day_first)
        except InvalidInput as error:
            column = "question" if error.field == "query" else error.field
            report.skipped.append(Skipped(row.number, str(error), column, row.cells.get("question", "")))
        else:
            after[question.pk] = question.revision
            report.guesses += [(row.number, guess) for guess in guesses]
    report.added = len(after.keys() - before.keys())
    report.unchanged = len(after.items() & before.items())
    report.extended = len(after) - report.added - report.unchanged
    return report


@transaction.atomic
def add_by_names(
    *,
    subject: Subject,
    query: str,
    should: Sequence[str],
    must_not: Sequence[str],
    actor: str,
    set_name: str = "",
    trace: Trace | None = None,
    manner: Manner | None = None,
) -> tuple[GoldenQuestion, list[Named]]:
    """The question, and those of its answers that were found by meaning."""
    wanted = [named for given in should for named in resolve(subject, given, field="should")]
    banned = [named for given in must_not for named in resolve(subject, given, field="must_not")]
    question = add_question(
        subject=subject,
        query=query,
        actor=actor,
        should=[named.row for named in wanted],
        must_not=[memory for named in banned for memory in memories_of(named.row, field="must_not")],
        golden_set=ensure_set(workspace=subject.workspace, name=set_name) if set_name else None,
        trace=trace,
        manner=manner,
    )
    return question, [named for named in (*wanted, *banned) if named.guessed]


def subject_named(workspace: Workspace, user_id: str) -> Subject:
    if not user_id:
        raise InvalidInput("user_id", _("It names no user."))
    subject = find_subject(workspace=workspace, user_id=user_id)
    if subject is None and re.fullmatch(r"\d+\.0", user_id):
        subject = find_subject(workspace=workspace, user_id=user_id.removesuffix(".0"))
    if subject is None:
        raise InvalidInput("user_id", _("This workspace has no user with exactly that id."))
    return subject


def _import_row(
    workspace: Workspace, row: Row, actor: str, set_name: str, day_first: bool | None
) -> tuple[GoldenQuestion, list[Named]]:
    if row.fault:
        raise InvalidInput("", row.fault)
    if row.inner_users and Subject.objects.filter(workspace=workspace, external_id__in=row.inner_users).exists():
        raise InvalidInput("", _("One of its cells holds further rows. Is a quotation mark left open?"))
    return add_by_names(
        subject=subject_named(workspace, row.cells.get("user_id", "")),
        query=row.cells.get("question", ""),
        should=row.answers["should"],
        must_not=row.answers["must_not"],
        actor=actor,
        set_name=row.cells.get("set", set_name),
        manner=_manner(workspace, row.cells, day_first),
    )


def _manner(workspace: Workspace, cells: dict[str, str], day_first: bool | None) -> Manner:
    zone = workspace.zone
    at = moment_of(cells["at"], zone, day_first=day_first) if "at" in cells else timezone.localtime(timezone=zone)
    try:
        return Manner.read(cells.get("asked", "{}"), at=at, agent_id=cells.get("agent_id", ""))
    except (ValidationError, ValueError, TypeError, RecursionError) as error:
        raise InvalidInput("asked", _("Leave this column as it was exported, or empty.")) from error
