import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.statements.grammar import shapes
from layers.language.statements.replies import read_reply

SHAPES = shapes("question")


@pytest.mark.parametrize("shape", SHAPES, ids=range(len(SHAPES)))
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(data=st.data())
def test_a_bare_answer_to_any_known_question_is_read_with_it_or_not_at_all(shape, data):
    question = data.draw(st.from_regex(shape, fullmatch=True)) + "?"
    claim = read_reply("会计", question)
    assert claim is None or (claim.kind and claim.text == f"{question} — 会计")
