from itertools import chain, repeat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.text_files import ENCODINGS, PIECE, UnreadableFile, decode, encoding_named, text_of
from tests.support.imports import SAID_IN

AWKWARD = ["é", "Ã©", "😀", "\x1b$B", "\x01", "~{", "+AGE-", '<meta charset="gbk">', "# coding: latin-1\n", "ID3", "a,"]


@pytest.mark.parametrize(("encoding", "said"), SAID_IN.items())
def test_the_encoding_of_a_short_file_is_guessed(encoding, said):
    text = f"role,content\nuser,{said}\n"
    assert text_of(text.encode(encoding)) == (text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff")))
def test_utf8_and_a_file_with_a_byte_order_mark_are_read_exactly(encoding, parts):
    text = "".join(parts)
    assert text_of(text.encode(encoding))[0] == text


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
@pytest.mark.parametrize("place", [PIECE - 1, 5 * PIECE])
def test_the_guess_waits_for_the_first_letter_that_is_not_ascii(encoding, place):
    text = "x" * place + "我对花生过敏。\n" * PIECE
    assert text_of(text.encode(encoding)) == (text, encoding)


@pytest.mark.parametrize(
    ("encoding", "said"), [("gb18030", "我下个月要搬到杭州去工作了"), ("cp1250", "Příští týden žiju v Brně")]
)
def test_one_foreign_line_amid_much_english_decides_the_guess(encoding, said):
    english = "user,Could you send me the invoice again?\n" * 200
    text = f"{english}user,{said}\n{english}"
    assert text_of(text.encode(encoding))[0] == text


def test_a_file_is_decoded_without_being_read_to_its_end():
    endless = chain([b"role,content\n"], repeat("user,café\n".encode()))
    pieces = decode(endless)
    assert [next(pieces)[0] for _ in range(3)][::2] == ["role,content\n", "user,café\n"]


def test_a_named_encoding_overrides_the_guess():
    assert text_of("Ä".encode("mac-roman"), "Mac Roman") == ("Ä", "mac-roman")
    assert text_of("é".encode(), "Windows-1252") == ("Ã©", "cp1252")
    assert text_of("Hi".encode("utf-16-le"), "UTF-16LE") == ("Hi", "utf-16-le")


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [
        ("a\nb\ncafé noir".encode("cp1252"), "utf-8", "Line 3 is not text in UTF-8"),
        ("é\n".encode() * 2 * PIECE + b"\xff", "", f"Line {2 * PIECE + 1} is not text in UTF-8"),
        (b"ab", "utf-16", "Line 1 is not text in UTF-16"),
        (b"a\0b\0", "", "not text"),
    ],
    ids=range(4),
)
def test_bytes_that_do_not_fit_the_encoding_are_refused(data, encoding, cause):
    with pytest.raises(UnreadableFile, match=cause):
        text_of(data, encoding)


@pytest.mark.parametrize("name", ["klingon", "hex", "rot13", "punycode", "undefined", "a\0", "\ud800"], ids=ascii)
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(UnreadableFile, match="unknown"):
        text_of(b"Hi", name)


def test_the_offered_encodings_go_by_the_names_that_are_reported():
    assert [encoding_named(name) for name in ENCODINGS] == list(ENCODINGS)
