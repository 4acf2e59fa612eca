from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.sentences import CODE_TOKENS, split


def words(text):
    return len(text.split())


def parts(text, limit, count=words):
    return [span.of(text) for span in split(text, count, limit)]


def test_a_short_text_stays_whole():
    assert parts("One. Two!\nThree?", 10) == ["One. Two!\nThree?"]


def test_parts_end_where_sentences_do():
    assert parts("Red fox runs. Blue jay sings. Owl naps.", 5) == ["Red fox runs.", "Blue jay sings. Owl naps."]


def test_chinese_without_full_stops_is_cut_at_a_comma():
    assert parts("今天去了西湖，明天要去灵隐寺", 8, count=len) == ["今天去了西湖，", "明天要去灵隐寺"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(alphabet="ab .,!\n。好", max_size=300), st.integers(1, 40))
def test_parts_fit_and_together_hold_every_character(text, limit):
    found = parts(text, limit, count=len)
    assert all(0 < len(part) <= limit for part in found)
    assert "".join("".join(found).split()) == "".join(text.split())


def test_a_block_of_code_is_not_cut_unless_it_could_fit_no_prompt():
    code = "```python\n" + "".join(f"total = total + {n}. \n" for n in range(9)) + "```"
    assert parts(f"Try this one.\n{code}\nIt adds them up. Good luck.", 6) == [
        *("Try this one.", code, "It adds them up. Good luck.")
    ]
    endless = "```\n" + "x = 1\n" * CODE_TOKENS + "```"
    assert max(map(words, parts(endless, 6))) == 6


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["```", "```sh", "a b.", "c", " ", "\n", "\n"]), max_size=40).map("".join))
def test_parts_around_code_hold_every_character_once(text):
    assert "".join("".join(parts(text, 2)).split()) == "".join(text.split())
