import csv
import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from layers.core.errors import InvalidInput
from layers.language.timestamps import is_day_first
from layers.working.models import Message
from services.evaluation import golden, sheet_rows, sheets
from services.evaluation.models import GoldenQuestion, GoldenSet
from services.evaluation.sheet_rows import read_sheet
from services.evaluation.sheets import import_questions
from services.recall.request import Filters
from tests.dashboard.memories import card
from tests.support.evaluations import expect
from tests.support.imports import SAID_IN

PLAIN = 'user_id,question,should\nzoé,"Tea, or coffee?","m1\nm2"\n'
AS_JSON = {"user_id": "zoé", "query": "Tea, or coffee?", "evidence": ["m1", "m2"]}


@pytest.fixture
def upload(workspace):
    def upload(*lines, **options):
        return import_questions(workspace=workspace, data="\n".join(lines).encode(), actor="test", **options)

    return upload


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode("cp1252"),
        PLAIN.replace("\n", "\r").encode("utf-16"),
        "sep=;\nOur questions;;\n;;\nUser ID;Question;Expected\nzoé;Tea, or coffee?;m1|m2\n;;\n".encode(),
        "question\tuser\tshould 1\tshould 2\tnotes\nTea, or coffee?\t zoé \tm1\tm2\tx".encode(),
        '用户,问题,应加载\nzoé,"Tea, or coffee?","[""m1"", ""m2""]"'.encode("gbk"),
        json.dumps(AS_JSON).encode(),
        f"```json\n# ours\n{json.dumps(AS_JSON)}\n```".encode(),
        json.dumps([AS_JSON], indent=2).encode(),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(data):
    (row,) = read_sheet(data).rows
    assert (row.cells, row.answers["should"]) == ({"user_id": "zoé", "question": "Tea, or coffee?"}, ["m1", "m2"])


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "No header"),
        (b"user_id,question,should\n", "no rows"),
        (b"PK\x03\x04...", "workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (b'user_id,question,should\nada,Why?,m1\nada,"Open,m1\nada,More,m2', "Row 3"),
        (b'[{"user_id": "ada"\n"question": 1}]', "Line 2"),
        (b"user_id,question\n" + b"ada,Why?\n" * 2001, "2,000 rows"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_says_why(data, said):
    with pytest.raises(InvalidInput, match=said):
        read_sheet(data)


@pytest.mark.parametrize(
    "column",
    [
        ["2025年3月1日 14:30"],
        ["01.03.2025 14:30"],
        ["1/3/2025 14:30", "14/3/2025"],
        ["3/1/2025 2:30 PM", "3/14/2025"],
        ["45717.6041666667"],
        ["2025-03-01T22:30:00+08:00"],
    ],
)
def test_a_time_is_read_as_its_column_shows(column):
    moment = sheet_rows.moment_of(column[0], UTC, day_first=is_day_first(column))
    assert moment == datetime(2025, 3, 1, 14, 30, tzinfo=UTC)


def test_a_broken_json_line_spoils_only_itself():
    rows = read_sheet(f'{json.dumps(AS_JSON)}\n\n{{"user_id": \n{json.dumps(AS_JSON)}'.encode()).rows
    assert [(row.number, bool(row.fault)) for row in rows] == [(1, False), (3, True), (4, False)]


def test_answers_are_named_by_id_or_by_their_words(tell, upload):
    oboe, _kettle = tell({"id": "17", "text": "My cousin plays the oboe."}, "The kettle was descaled in spring.")
    names = [oboe.pk, "17", "17.0", "c/17", "my cousin plays the OBOE.", "cousin is an oboe player"]
    lines = ["user_id,question,should", *(f"ada,Question {n},{name}" for n, name in enumerate(names))]
    report = upload(*lines, set_name="music")
    assert (report.added, report.skipped, [row for row, _ in report.guesses]) == (6, [], [7])
    assert all(
        oboe.pk in golden.answers_of(one).expected[0] for one in GoldenSet.objects.get(name="music").questions.all()
    )
    assert (upload(*lines).added, upload(*lines).unchanged) == (0, 6)


def test_each_bad_row_is_reported_and_the_rest_are_kept(tell, upload):
    tell({"id": "m1", "text": "I keep bees."}, {"id": "m2", "text": "I grow figs."})
    tell({"id": "m1", "text": "I play chess."}, conversation="other")
    (theirs,) = tell("I keep goats.", user="bob")
    report = upload(
        "user_id,question,should,must_not,at,set,asked",
        "ada,What do I grow?,m2,,2025/3/1 9:30",
        "ada,What do I grow?,,c/m1",
        "eve,Who?,m2",
        "ada,,m2,,,never",
        "ada,No answer?",
        "ada,Which m1?,m1",
        f"ada,Whose goats?,{theirs.pk}",
        "ada,My visa?,my visa number",
        "ada,Which day?,m2,,01/02/2025",
        'ada,How?,m2,,,,{"depth": "bottomless"}',
        "ada,One, two, three, four, five, six,m2",
    )
    columns = ["user_id", "question", "should", "should", "should", "should", "at", "asked", ""]
    assert [(one.row, one.column) for one in report.skipped] == list(enumerate(columns, start=4))
    question = GoldenQuestion.objects.get()
    assert (report.added, GoldenSet.objects.get().name, question.asked["at"]) == (1, "default", "2025-03-01T09:30:00Z")
    assert card("bees").pk in golden.answers_of(question).forbidden


@pytest.mark.parametrize("write", [sheets.as_csv, sheets.as_json_lines])
def test_an_export_can_be_uploaded_again(workspace, tell, ask, write):
    bees, figs = tell("I keep bees.", "I grow figs.", user="=ada", conversation="-a|b")
    trace = ask("=1+1;@我养什么?", user="=ada", agent_id="desk", filters=Filters(kinds=["profile"])).trace
    question = expect(trace.query, bees, Message.objects.get(text=bees.text), must_not=[figs], trace=trace)
    before, data = (golden.ask_for(question), golden.answers_of(question)), write(GoldenQuestion.objects.all())
    golden.delete_question(question=question, actor="test")
    assert import_questions(workspace=workspace, data=data, actor="test").skipped == []
    again = GoldenQuestion.objects.get()
    assert (golden.ask_for(again), golden.answers_of(again).expected) == (before[0], before[1].expected)
    assert golden.answers_of(again).forbidden == before[1].forbidden


def test_the_template_is_a_valid_upload(workspace, tell):
    tell("I am allergic to peanuts.")
    assert import_questions(workspace=workspace, data=sheets.template(), actor="test").added == 1


@given(st.text(alphabet="=+-@'\";\t\n a"))
def test_no_cell_is_a_formula_under_any_separator_and_none_is_changed(cell):
    out = io.StringIO()
    csv.writer(out).writerow(["x", sheet_rows.defused(cell)])
    for separator in ",;\t":
        cells = [one for row in csv.reader(io.StringIO(out.getvalue()), delimiter=separator) for one in row]
        assert not any(one.lstrip().startswith(tuple("=+-@")) for one in cells)
    assert sheet_rows.restored(sheet_rows.defused(cell)) == cell


@pytest.mark.parametrize(
    "rows",
    [
        ("user_id,question,should", 'ada,"My pet?,I keep bees.', 'bo,Is my screen 27",I keep bees.'),
        ("question,user_id,should", '"Is my screen big?,bo,I keep bees.', 'My pet?",ada,I keep bees.'),
    ],
)
def test_a_question_does_not_take_in_another_users_row_through_an_open_quote(upload, tell, rows):
    for user in ("ada", "bo"):
        tell("I keep bees.", user=user)
    (skipped,) = upload(*rows).skipped
    assert skipped.row == 2 and "quotation mark" in skipped.reason and not GoldenQuestion.objects.exists()


@pytest.mark.parametrize(("encoding", "said"), SAID_IN.items())
def test_a_sheet_that_is_not_in_utf8_says_what_it_was_read_as(encoding, said):
    text = f"user_id,question\nada,{said}\n"
    sheet = read_sheet(text.encode(encoding))
    assert sheet.rows[0].cells["question"] == said and "was read as" in sheet.notes[0]
    assert read_sheet(text.encode()).notes == []
    with pytest.raises(InvalidInput, match="not text in UTF-8"):
        read_sheet(text.encode(encoding), "utf-8")
