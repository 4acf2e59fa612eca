"""What the turns around a memory add to its score."""

import pytest

from services.recall.pipeline import search
from services.recall.request import Ask

pytestmark = pytest.mark.smoke


def parts_of(workspace, query):
    found = search(Ask(workspace=workspace, user_id="ada", query=query, layers=["episodic"]), limit=30)
    return {one.record.text: one.contributions for one in found}


def test_an_answer_borrows_the_words_of_the_turn_that_set_its_subject(workspace, tell):
    answer, elsewhere, aside = "We paid ninety euros a night.", "We paid eighty euros a night.", "My cat hates the vet."
    tell("Our hotel in Ghent was lovely.", answer, aside, conversation="trip")
    tell(elsewhere, conversation="other")
    tell("The printer is out of toner.", "Tomatoes need more sun.", "The bug was in the parser.", conversation="rest")
    parts = parts_of(workspace, "How much did the hotel in Ghent cost?")

    assert parts[answer]["nearby_coverage"] > 0
    assert "nearby_coverage" not in parts[elsewhere] | parts[aside]
    assert list(parts).index(answer) < list(parts).index(elsewhere)


def test_every_turn_of_a_conversation_gains_by_its_best_one(workspace, tell):
    best, beside, apart = "I adopted a puppy from the shelter.", "His name is Otto.", "Her name is Greta."
    tell(best, "The week was long.", "Work went badly.", beside, conversation="pet")
    tell("A new accountant has joined.", apart, conversation="office")
    parts = parts_of(workspace, "Tell me about my dog")

    assert parts[beside]["conversation_meaning"] == parts[best]["conversation_meaning"] > 0
    assert parts[apart]["conversation_meaning"] < parts[beside]["conversation_meaning"]
