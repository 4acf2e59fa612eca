"""What markup and punctuation show of whose words a turn holds."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.sentences import Span
from layers.language.statements.own_words import voice_of


@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("> I keep bees\nHow nice.", "How nice."),
        ("Fix this:\n```py\nx = 'I keep bees'\n```\nThanks.", "Fix this: Thanks."),
        ("<attachment id='1'>\nI keep bees.\n</attachment>\nSummarise it.", "Summarise it."),
        ("<user_query>I keep bees.</user_query>", "I keep bees."),
        ("FYI\n---------- Forwarded message ---------\nI keep bees.", "FYI"),
        ("Agreed.\nOn Mon, 3 May, Kit wrote:\nI keep bees.", "Agreed."),
        ("Is this rude?\n\nDear Kit,\nI keep bees.\nYours, Jo", "Is this rude?"),
        ("Hi there,\nI keep bees.", "Hi there, I keep bees."),
        ("[cron: nightly] Always be brief.", ""),
        ("[2031-05-06 10:15] I keep bees.", "I keep bees."),
        ("Who is right?\nMarta: I keep bees.\nJonas: I keep wasps.", "Who is right?"),
        ("Food Budget: 40\nHome Town: Hull", "Food Budget: 40 Home Town: Hull"),
        ("Update: I keep bees.", "Update: I keep bees."),
        ("I use List<String> a lot.", "I use List<String> a lot."),
    ],
)
def test_only_the_speakers_own_words_are_left(text, own):
    assert " ".join(voice_of(text).text.split()) == own


@pytest.mark.parametrize(
    ("text", "speaker"),
    [("[Kit]: hello", "Kit"), ("[10:15] Marta: hello", "Marta"), ("[阿明(42)]：你好", "阿明"), ("Note: hello", "")],
)
def test_a_name_before_the_text_is_its_speaker(text, speaker):
    assert voice_of(text).speaker == speaker


@pytest.mark.parametrize(
    ("text", "is_quoted"),
    [
        ('Kit said "I keep bees" today', True),
        ("[Re Kit: I keep bees] ok", True),
        ('I keep bees like "Buzz"', False),
        ('I am 70" and I keep bees in 12" frames', False),
    ],
)
def test_a_claim_within_a_quotation_is_not_the_speakers(text, is_quoted):
    start = text.index("I keep bees")
    assert voice_of(text).is_quoted(Span(start, start + len("I keep bees"))) is is_quoted


PIECES = [
    "```",
    "\n",
    "\r\n",
    "> ",
    "<note>",
    "</note>",
    '"',
    "[",
    "]",
    "Marta: ",
    "10:15 ",
    "bees, ",
    "蜜蜂：",
    "Dear Jo,",
]


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_every_character_that_is_left_keeps_its_place(text):
    left = voice_of(text).text
    assert len(left) == len(text)
    assert all(now == was or now.isspace() for now, was in zip(left, text, strict=True))
