"""The text of a SKILL.md, with no database."""

import tempfile
from pathlib import Path

import pytest
import skills_ref
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from layers.core.errors import InvalidInput
from layers.language.text_files import text_of
from layers.procedural import skill_file
from layers.procedural.content import SkillContent
from layers.procedural.skill_file import slug_of, unique_slugs
from tests.support.folders import CHINESE, REFUND, foreign

AWKWARD = [
    *"`\"'\\#:-*&|>{}[],.。： \t\n\x1c\x7f\x85\xa0\u2028\ufeff😀İßﬁ²退",
    *("---", "\n---\n", "```", "\n## Steps\n", "\n## 说明\n", "\n# ", "1. ", "- ", ": ", " #", "{id}", "null", "7"),
    *("from the user", ", field `x`", "Call ", "word"),
]
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=6).map(
    "".join
)
lines = texts.filter(str.split)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(texts, scalars, max_size=2)


@st.composite
def contents(draw):
    steps = []
    for earlier in range(draw(st.integers(0, 3))):
        arguments = draw(st.dictionaries(texts, st.just("{id}") | values, max_size=3))
        origins = [{"origin": "user"}, {"origin": "agent"}] + [{"origin": "step", "step": earlier}] * bool(earlier)
        sources = {name: draw(st.sampled_from(origins)) | {"field": draw(texts)} for name in arguments}
        steps.append({"tool": draw(lines), "arguments": arguments, "sources": sources, "note": draw(texts)})
    return SkillContent(
        name=draw(lines),
        trigger=draw(lines),
        steps=steps,
        parameters=draw(st.fixed_dictionaries({}, optional={"description": texts})),
        cautions=draw(st.lists(lines, max_size=2)),
        instructions=draw(texts if steps else lines),
    )


def written(content):
    return skill_file.write(content, slug=slug_of(content.name), family="f")


def read(text, encoding="utf-8"):
    return skill_file.read(text_of(text.encode(encoding))[0]).content


def edited(old, new):
    assert old in written(REFUND)
    return read(written(REFUND).replace(old, new))


@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(contents())
def test_any_skill_is_valid_to_the_reference_and_reads_back_equal(content):
    text = written(content)
    assert read(text) == content
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory, slug_of(content.name))
        folder.mkdir()
        (folder / "SKILL.md").write_bytes(text.encode())
        assert skills_ref.validate(folder) == []
        assert skills_ref.read_properties(folder).description == content.trigger


def test_steps_read_as_sentences_in_the_language_of_the_skill():
    assert (
        "2. Call `check_policy`. Stop if it is too late.\n"
        "3. Call `refund_payment`.\n"
        "   - `notify`: `true`\n"
        "   - `payment_id`: `{payment_id}`, from step 1, field `id`\n"
    ) in written(REFUND)
    assert "## 步骤\n\n1. 调用 `查订单`。先核对身份。\n   - `订单号`：`{订单号}`，来自用户\n" in written(CHINESE)


def test_the_manual_shows_a_file_as_it_is_written():
    example = (Path(__file__).parents[3] / "docs/formats.md").read_text().split("````")[1]
    assert read(example.removeprefix("markdown")).steps == REFUND.steps


def test_folder_names_are_unique_and_keep_their_script():
    names = ["Refund", "refund!", "Refund 2", "办理 退款", "The user’s café", "🙂", "a" * 70, "a" * 80]
    slugs = ["refund", "refund-3", "refund-2", "办理-退款", "the-users-café", "skill", "a" * 64, "a" * 62 + "-2"]
    assert unique_slugs(names) == slugs


def test_a_persons_edits_take_effect():
    assert edited("# Refund an order", "# Pay back").name == "Pay back"
    assert edited("it is too late.", "it is\nfar too\n   late.").steps[1].note == "Stop if it is far too late."
    assert edited("`true`", "`by email`").steps[2].arguments["notify"] == "by email"
    assert edited("from step 1, field `id`", "Worked out by you.").steps[2].sources["payment_id"].origin == "agent"
    assert edited("be refunded.\n", "be refunded.\n\n* Ask first.\n").cautions == [*REFUND.cautions, "Ask first."]


def test_a_source_follows_the_number_written_on_its_step():
    content = edited("1. Call `get_order`", "0. call `sign_in`\n1. Call `get_order`")
    assert content.path[:2] == ("sign_in", "get_order")
    assert content.steps[3].sources["payment_id"].step == 2


def test_prose_between_the_sections_joins_the_instructions():
    content = edited("## Cautions", "Be kind.\n\n## Tone\n\n- Warm\n\n## Cautions")
    assert [line for line in content.instructions.split("\n") if line] == [
        *("Be kind.", "## Tone", "- Warm", REFUND.instructions)
    ]
    assert (content.steps, content.cautions) == (REFUND.steps, REFUND.cautions)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Call `check_policy`", "Check the policy", "Line 14: Write a step as"),
        ("`notify`: `true`", "notify them", "Line 16: Write an argument as"),
        ("`notify`", "`payment_id`", "Line 17: This step already has"),
        ("from step 1", "from step 3", "Line 17: Exactly one earlier step"),
        ("from the user", "from nowhere", "Line 13: A value is"),
        ("`true`", "`[1,`", "Line 16: This is not valid JSON"),
        ("`true`", "`[NaN]`", "Line 16: This JSON holds NaN"),
        ("`true`", f"`{'[' * 50}{']' * 50}`", "40 levels deep"),
        ('"type": "object"', '"type": "thing"', "no JSON Schema"),
        ("Stop if", "x" * 501, "steps 2 note"),
        ("## Cautions", "4. Call `wait`.\n" * 58, "60 steps at most"),
    ],
    ids=lambda value: value[:20],
)
def test_an_edit_that_cannot_be_read_is_placed(old, new, cause):
    with pytest.raises(InvalidInput, match=cause):
        edited(old, new)


def test_another_authors_body_is_prose_and_its_title_a_name_only_if_it_agrees():
    body = "# Overview\n\n## Steps\n\n1. Call `fill` twice."
    assert read(foreign(body=body)) == SkillContent(name="pdf-forms", trigger="Fills in PDF forms.", instructions=body)
    assert read(foreign(body="# PDF Forms\n\nFill.")).name == "PDF Forms"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    assert read(("\n\n" + written(CHINESE)).replace("\n", line_end), encoding) == CHINESE


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Use when: a form is due", "Use when: a form is due"),
        ("Use when:\n  a form is due", "Use when: a form is due"),
        ("Fills in form #7", "Fills in form #7"),
        ("[Beta] Fills forms", "[Beta] Fills forms"),
        ("Fills forms  # to do", "Fills forms"),
        (">\n\tFills\n\tforms", "Fills forms"),
        ("no", "no"),
    ],
)
def test_a_description_need_not_be_quoted(typed, meant):
    assert read(foreign(description=typed)).trigger == meant


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"# Forms\n", "Line 1: A SKILL.md begins with"),
        (b"---\nname: a\n", "not closed"),
        (b"---\nname: a\n---\nFill.", "no “description”"),
        (foreign(body="").encode(), "needs steps or instructions"),
        (foreign(body="x" * 50_001).encode(), "longer than 50000"),
        (foreign(description="x" * 1025).encode(), "longer than 1024"),
        (foreign(description="\n  - a").encode(), "must be text"),
        (foreign(description=r'"\UFFFFFFFF"').encode(), "not valid YAML"),
        (foreign(more="a: b: c\n").encode(), "Line 4: The front matter is not valid YAML"),
        (foreign(more="name: again\n").encode(), "twice"),
        (foreign(more="a: &a [x]\nb: [*a, *a]\n").encode(), "alias"),
        (foreign(more=f"a: {'[' * 5000}\n").encode(), "nested"),
        (foreign(more=f"a: {'x' * 20_000}\n").encode(), "longer than 20000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_told_why(data, cause):
    with pytest.raises(InvalidInput, match=cause):
        skill_file.read(text_of(data)[0])
