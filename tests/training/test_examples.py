"""The example files can be read, and their labels reach the models as they were written. Nothing is trained."""

import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.model_io import Wants
from layers.language.sentences import Span
from layers.language.statements import tags
from layers.language.statements.tags import ATTRIBUTES, FLAGS, KINDS
from services.evaluation.suites import History
from training.example_files import EXAMPLES, BadExample
from training.histories import read_histories
from training.labels import TOKEN_HEADS, labels_of
from training.needs import read_needs, read_requests
from training.pairs import Link, Pair, read_pairs
from training.scores import judge_scores, reader_scores
from training.styles import restyled_turn
from training.turns import parse_turn, read_people, read_sentences, read_turns

VET = "so ⟦profile occupation change|⟨my sister⟩ is «a vet» now⟧ and ⟦forget|forget my age⟧ please"


def test_every_link_has_examples_and_no_pair_has_two_labels():
    pairs = [pair for path in EXAMPLES.glob("pairs/*.txt") for pair in read_pairs(path)]
    assert {pair.link for pair in pairs} == set(Link)
    assert len({(pair.old, pair.new) for pair in pairs}) == len(set(pairs))


def test_every_kind_and_attribute_has_examples():
    claims = [claim for path in EXAMPLES.glob("turns/*.txt") for turn in read_turns(path) for claim in turn.claims]
    assert {claim.kind for claim in claims} == set(KINDS)
    assert {claim.attribute for claim in claims} == set(ATTRIBUTES)
    assert {flag for claim in claims for flag in claim.flags} == set(FLAGS)
    assert {turn.is_marked for turn in read_sentences(EXAMPLES / "sentences.txt")} == {True, False}


def test_every_kind_of_request_has_examples():
    requests = [one for path in EXAMPLES.glob("needs/*.txt") for one in read_needs(path)]
    requests += [one for path in EXAMPLES.glob("requests/*.txt") for one in read_requests(path)]
    assert {one.wants for one in requests} == set(Wants._fields)
    assert not any(one.needed for one in requests if one.wants == "general")


def test_the_histories_are_suites_whose_results_answer_their_calls():
    histories = [
        History.model_validate(one) for path in EXAMPLES.glob("histories/*.txt") for one in read_histories(path)
    ]
    results = [message for history in histories for message in history.messages if message.role == "tool"]
    assert results and all(message.tool_call_id for message in results)


def test_each_chat_has_several_people_who_each_state_something():
    chats = [read_people(path) for path in EXAMPLES.glob("chats/*.txt")]
    assert chats and all(len(people) > 1 for people in chats)
    assert all(any(turn.claims for turn in person) for people in chats for person in people)


@pytest.mark.parametrize("marked", [VET, "İzmir aside, ⟦profile home|i live in «York»⟧", "⟦profile home|我住«杭州»⟧"])
def test_a_restyled_turn_keeps_its_claims_in_place(marked):
    turn, chance = parse_turn(marked), random.Random(0)
    others = {restyled_turn(turn, chance) for _ in range(50)}
    assert len(others) > 1
    assert len({one.claims[0].part("value").of(one.text).lower() for one in others}) == 1


def test_a_turn_loses_its_marks_and_keeps_their_places():
    turn = parse_turn(VET)
    fact, request = turn.claims
    assert turn.text == "so my sister is a vet now and forget my age please"
    assert [span.of(turn.text) for span in (fact.span, fact.part("about"), fact.part("value"), request.span)] == [
        *("my sister is a vet now", "my sister", "a vet", "forget my age")
    ]
    assert (fact.kind, fact.attribute, fact.flags, request.kind) == ("profile", "occupation", {"change"}, "forget")


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_needs, "+ Book a table", "1: no line with #"),
        (read_requests, "wish Book a table", "1: a line is one of"),
        (read_histories, "# ada\n1 U hello", "2: a history is"),
        (read_pairs, "R I moved.", "1: no line with #"),
        (read_pairs, "# I live here.\n\nX I moved.", "3: a line is one of"),
        (read_turns, "> ⟦profile planet|I live on «Mars»⟧", "1: “profile planet” is neither"),
        (read_turns, "> hi\n> ⟦profile home|I live in «York⟧", "2: « is unpaired"),
        (read_turns, "> I live in «York»", "outside a claim"),
        (read_turns, "< One\n< Two\n> hi", "2: a line is >"),
    ],
)
def test_a_fault_is_told_with_its_line(tmp_path, read, text, cause):
    (path := tmp_path / "some.txt").write_text(text, encoding="utf-8")
    with pytest.raises(BadExample, match=re.escape(cause)):
        read(path)


WORDS = st.lists(st.sampled_from(["we", "York", "9am", "猫"]), min_size=1, max_size=3).map(" ".join)
CLAIMS = st.builds("⟦{}|so {} «{}»⟧".format, st.sampled_from(["plan other", "profile home change no"]), WORDS, WORDS)


@settings(max_examples=60, derandomize=True)
@given(st.lists(WORDS | CLAIMS, min_size=1, max_size=5).map(" ".join))
def test_a_reader_that_gives_its_labels_back_finds_just_the_marked_claims(marked):
    turn = parse_turn(marked)
    tokens = [None, *(Span(*word.span()) for word in re.finditer(r"\S+", turn.text)), None]
    labels = labels_of(turn, tokens).clip(min=0)
    answers = [np.full(len(tokens), int(bool(turn.claims))), *labels.T]
    sure = np.hstack(
        [100 * np.eye(tags.HEADS[name])[one] for name, one in zip(["lasts", *TOKEN_HEADS], answers, strict=True)]
    )
    assert tuple(one for read in tags.decode(turn.text, tokens, sure, 0.5) for one in read.tagged) == turn.claims


def test_the_judge_is_scored_by_what_a_hub_would_do():
    pairs = [Pair("old", "new", Link(link)) for link in "RRO"]
    sure, torn = [0.9, 0, 0, 0.1], [0.5, 0.4, 0, 0.1]
    scores = judge_scores(pairs, np.array([sure, torn, sure]))
    assert "followed 50.0% of 2" in scores and "noticed 100.0% of 2" in scores and "lost 100.0% of 1" in scores


def test_the_reader_is_scored_on_what_it_misses_and_what_it_invents():
    turn, empty = parse_turn(VET), parse_turn("I love it")
    scores = reader_scores([turn, empty], [turn.claims[:1], turn.claims[:1]])
    assert "claims found 50.0% of 2" in scores and "with a claim 100.0% of 1" in scores
