import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.statements.clauses import KnownFact, split


@pytest.mark.parametrize(
    ("sentence", "facts", "clauses"),
    [
        (
            "I live in Oslo and work at Acme.",
            {"I live in Oslo": "Oslo", "I work at Acme.": "Acme"},
            ["I live in Oslo", "I work at Acme."],
        ),
        ("I like plums and figs", {"I like plums": "plums", "I like figs": "figs"}, ["I like plums", "I like figs"]),
        (
            "My son likes plums and figs",
            {"My son likes plums": "plums", "Figs": "figs"},
            ["My son likes plums", "My son likes figs"],
        ),
        (
            "My sister Nora lives in Bergen but works in Oslo",
            {"My sister Nora lives in Bergen": "Bergen", "Works in Oslo": "Oslo"},
            ["My sister Nora lives in Bergen", "My sister Nora works in Oslo"],
        ),
        ("I'm vegan, any tips?", {"I'm vegan": "vegan"}, ["I'm vegan", "any tips?"]),
        (
            "I went skiing today and I have asthma",
            {"I have asthma": "asthma"},
            ["I went skiing today", "I have asthma"],
        ),
        ("I live in Oslo, and my cat hates snow", {}, ["I live in Oslo", "my cat hates snow"]),
        ("我住在成都，喜欢吃榴莲。", {"我住在成都": "成都", "喜欢吃榴莲。": "榴莲"}, ["我住在成都", "我喜欢吃榴莲。"]),
    ],
)
def test_each_clause_stands_alone_in_the_speakers_words(sentence, facts, clauses):
    assert split(sentence, map(KnownFact._make, facts.items())) == clauses


@pytest.mark.parametrize(
    ("sentence", "fact"),
    [
        ("I like salt and vinegar", "I like salt and vinegar"),
        ("My wife Ida and I live in Oslo", "My wife Ida and I live in Oslo"),
        ("As I said, my dog is called Rex", "My dog is called Rex"),
        ("I have asthma, and it flares up in winter", "I have asthma"),
        ("Can I cook my rice and beans?", ""),
    ],
)
def test_what_cannot_stand_alone_stays_with_its_neighbour(sentence, fact):
    assert split(sentence, [KnownFact(fact, "")] if fact else []) == [sentence]


PIECES = ["I ", "my ", "sister ", "like ", "figs", "Oslo", ", ", " and ", " - ", "?", "İ", "我", "喜欢", "，", "榴莲"]
jumbles = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(jumbles, st.lists(st.builds(KnownFact, jumbles, jumbles), max_size=3))
def test_no_word_but_a_joint_is_lost(sentence, facts):
    joined = "|".join(split(sentence, facts))
    assert all(joined.count(word) >= sentence.count(word) for word in ("sister", "like", "figs", "Oslo", "榴莲"))
