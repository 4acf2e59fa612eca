import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.sentences import sentence_spans, sentences

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It rained. Did you go?! No", ["It rained.", "Did you go?!", "No"]),
        ('She said "stop." We did.', ['She said "stop."', "We did."]),
        ("one\n\n  two", ["one", "two"]),
        ("下雨了。你去吗？「不去！」好", ["下雨了。", "你去吗？", "「不去！」", "好"]),
        ("好吗?好的", ["好吗?", "好的"]),
        ("So did I. Then we left.", ["So did I.", "Then we left."]),
        (" \n", []),
    ],
)
def test_text_is_cut_where_sentences_end(text: str, expected: list[str]) -> None:
    assert sentences(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Dr. Okafor met J. K. Rowling",
        "Bring fruit, e.g. figs",
        "It costs 3.50 at example.com",
        "1. Preheat the oven",
        "We left on Sept. 4 at 9 a.m. sharp",
    ],
)
def test_abbreviations_numbers_and_addresses_end_no_sentence(text: str) -> None:
    assert sentences(text) == [text]


@quick
@given(st.text('ab .!?。\n"好') | st.text())
def test_sentences_keep_every_character_but_space_in_order(text: str) -> None:
    kept = "".join(span.of(text) for span in sentence_spans(text))
    assert "".join(kept.split()) == "".join(text.split())
