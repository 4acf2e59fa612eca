import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.terms import terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("She teaches", "taught"),
        ("ＰｏｓｔｇｒｅＳＱＬ", "postgresql"),
        ("my sister’s bicycles", "Sister bicycle"),
        ("don't", "not"),
    ],
)
def test_spellings_of_one_word_give_one_term(one, other):
    assert terms(one) == terms(other) != []


@pytest.mark.parametrize("whole", ["c++", "c#", "v2.1", "kx-88214", "ada@example.org"])
def test_names_of_things_stay_whole(whole):
    assert whole in terms(f"We use {whole.upper()}, mostly.")


def test_a_hyphenated_word_is_also_found_by_its_parts():
    assert set(terms("gluten")) <= set(terms("gluten-free"))


def test_chinese_gives_characters_and_pairs_beside_latin_words():
    assert {"香", "菜", "香菜", "不吃", "mysql"} <= set(terms("我不吃香菜，用MySQL"))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text())
def test_no_term_is_empty_or_holds_space_or_the_mark_of_an_entity(text):
    found = terms(f"harp {text}")
    assert "harp" in found
    assert all(term and not term.startswith("@") and term.split() == [term] for term in found)
