"""Queries whose words alone would mislead: long ones, ones with no subject, and ones near a one-word answer."""

import pytest

OFFICE = (
    "The audit at the office ran late again, the printer jammed twice, and half of the invoices had been filed under "
    "the wrong supplier, so we spent the afternoon sorting them. Then the building lost power for an hour, and the "
    "spreadsheet had not been saved, which meant typing the totals a second time. After all that the auditor said "
    "that she would come back another day to finish, and asked for printed copies of every contract since the merger. "
    "I did not get out of the car park until nine, and the ring road was shut for repairs in both directions. "
)
PILLS, ANNIVERSARY, DOG = "I take levothyroxine every morning.", "Our anniversary is on May 9.", "Our dog is Biscuit."
FACTS = [PILLS, ANNIVERSARY, DOG, "I live in Tucson.", "I love jazz.", "I'm a nurse.", "I'm allergic to shellfish."]


@pytest.mark.parametrize("depth", ["fast", "deep"])
@pytest.mark.parametrize("shape", ["{story}Anyway, {question}", "{question} {story}", "{story}{question} No rush."])
def test_a_question_beside_a_long_story_finds_its_answer_first(tell, ask, depth, shape):
    tell(*FACTS)
    for question, answer in {"what meds am I on?": PILLS, "when is our anniversary?": ANNIVERSARY}.items():
        loaded = ask(shape.format(story=OFFICE, question=question), depth=depth).memories
        assert loaded[0].record.text == answer


def test_the_story_still_counts(tell, ask):
    tell(*FACTS)
    story = "The vet saw our dog today, who has been limping and will not go up the stairs. " * 3
    assert DOG in ask(f"{story}How can I keep the costs down?").context


@pytest.mark.parametrize("query", ["What do you know about me?", "Tell me about myself", "你都记得关于我的哪些事？"])
def test_asking_what_is_known_of_the_user_loads_their_cards(tell, ask, query):
    tell(*FACTS)
    context = ask(query).context
    assert [fact for fact in FACTS if fact not in context] == []


def test_a_one_word_answer_is_found_by_its_question_and_not_by_chance(tell, ask):
    tell(*FACTS, {"role": "assistant", "text": "How often have you run a marathon?"}, "Twice.")
    assert "Twice" in ask("How many marathons have I run?").context
    assert ask("Tell me a joke").memories == []
