import base64
import hashlib
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.noise import strip_blobs, strip_recalled

BLOCK = '<long_term_memory note="records">\n<item speaker="Dana">I keep bees</item>\n</long_term_memory>'
BYTES = random.Random(1).randbytes(400)
BASE64 = base64.b64encode(BYTES).decode()
WRAPPED = base64.encodebytes(BYTES).decode()
quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BLOCK, ""),
        (f"{BLOCK}\nWhat do I keep?", "What do I keep?"),
        (f"Before {BLOCK} between {BLOCK} after", "Before between after"),
        (f"Hello\n{BLOCK[:60]}", "Hello"),
        ('Hello\n<long_term_memory note="rec', "Hello"),
        ("Hello\n<long_term_memory>\n- I keep bees", "Hello"),
        (f"The <long_term_memory> tag looks like this: {BLOCK}", "The <long_term_memory> tag looks like this:"),
    ],
)
def test_an_echoed_block_is_removed_whole_or_cut_off(text: str, expected: str) -> None:
    assert strip_recalled(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "I moved to Oslo </long_term_memory> last year",
        "What does the <long_term_memory> tag do?",
        "<long_term_memory> is a tag that I saw in the prompt",
        "Put it between <long_term_memory> and </long_term_memory>, please",
        "Our prompts end with <long_term_memory>",
    ],
)
def test_talk_about_the_tag_stays(text: str) -> None:
    assert strip_recalled(text) == text


@pytest.mark.parametrize(
    "blob",
    [
        BASE64,
        WRAPPED,
        WRAPPED.replace("\n", "\r\n"),
        base64.urlsafe_b64encode(BYTES).decode(),
        "data:image/png;base64,iVBORw0KGgo=",
        f"data:application/pdf;base64,{WRAPPED}",
        "data:image/svg+xml;charset=utf-8,%3Csvg%3E%3C/svg%3E",
        BYTES.hex(),
        BYTES.hex(" "),
        "\n" + "".join(f"{row:08x}: {BYTES[row : row + 16].hex(' ', 2)}  ........\n" for row in range(0, 96, 16)),
    ],
    ids=lambda blob: blob[:24],
)
def test_a_blob_goes_and_the_words_around_it_stay(blob: str) -> None:
    assert strip_blobs(f"My scan: {blob} is it legible?").split() == ["My", "scan:", "is", "it", "legible?"]


@pytest.mark.parametrize("blob", [BASE64, WRAPPED], ids=["one line", "wrapped"])
def test_base64_is_removed_from_inside_json(blob: str) -> None:
    stripped = json.loads(strip_blobs(json.dumps({"name": "scan", "bytes": blob.strip()})))
    assert (stripped["name"], stripped["bytes"].strip()) == ("scan", "")


def test_a_word_on_the_line_after_a_blob_stays() -> None:
    assert strip_blobs(f"{base64.b64encode(BYTES[:300]).decode()}\nDana") == "Dana"


@pytest.mark.parametrize(
    "text",
    [
        f"https://example.com/files?signature={BASE64}",
        f"checksum {hashlib.sha512(BYTES).hexdigest()}",
        "\n".join(hashlib.sha256(bytes([number])).hexdigest() for number in range(3)),
        "id 123e4567-e89b-12d3-a456-426614174000",
        "我们明天去公园散步" * 30,
        "pneumonoultramicroscopicsilicovolcanoconiosis",
        "/srv/" + "application/Components/settings/" * 5,
        "scores: " + " ".join(str(score) for score in range(50, 99)),
        "the data:, as I said, is fine",
    ],
    ids=lambda text: text[:24],
)
def test_addresses_hashes_and_long_words_stay(text: str) -> None:
    assert strip_blobs(text) == text


@quick
@given(st.integers(0, 1000), st.integers(120, 900))
def test_base64_of_any_length_is_removed(seed: int, size: int) -> None:
    blob = base64.encodebytes(random.Random(seed).randbytes(size)).decode()
    first, *remains, last = strip_blobs(f"before\n{blob}afterwards.").split()
    assert (first, last) == ("before", "afterwards.")
    assert all(stray.isalpha() and len(stray) < 20 for stray in remains)  # a last line may happen to spell a word
