"""What counts as saying the same again."""

import pytest

from layers.core.models import ReviewItem
from layers.semantic.models import Card
from tests.support.scenarios import MISSED


def conflicts():
    return ReviewItem.objects.filter(kind="conflict", state="open").count()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("My insulin dose is 1.5 units.", "My insulin dose is 15 units."),
        ("My shoe size is 10.5.", "My shoe size is 10."),
        ("My budget is $500.", "My budget is €500."),
        ("My prescription is -2.5.", "My prescription is 2.5."),
        ("My birthday is 1/12.", "My birthday is 11/2."),
        ("My email is jo.ann@example.com.", "My email is joann@example.com."),
        ("My blood type is A-.", "My blood type is A."),
        ("我的预算是1.5万。", "我的预算是15万。"),
    ],
)
def test_values_that_differ_only_in_their_marks_are_disputed(tell, first, second):
    tell(first, second)
    assert (Card.objects.count(), conflicts()) == (2, 1)


def test_doses_that_differ_by_a_point_are_both_kept(tell):
    tell("I take 2.5 mg of warfarin every day.", "I take 25 mg of warfarin every day.")
    assert [card.confirmed for card in Card.objects.all()] == [False, False]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("My rent is 1,500.", "My rent is 1500!"),
        ("My rent is $1,500.", "My rent is 1500."),
        ("My phone number is 415-555-0142.", "My phone number is (415) 555 0142"),
        ("Always use metric units", "Please always give me metric units"),
        ("Always keep answers short.", "Please keep your answers short."),
        ("Never use bullet points.", "Stop giving me bullet points."),
        pytest.param("Never use emojis.", "From now on, no more emojis.", marks=MISSED),
        ("不要用表情符号。", "以后别用表情符号"),
        ("请始终使用公制单位。", "以后都给我用公制单位。"),
    ],
)
def test_another_wording_confirms_the_card(tell, first, second):
    tell(first, second)
    assert [(card.memory.text, card.confirmed) for card in Card.objects.all()] == [(first, True)]


@pytest.mark.parametrize(
    ("first", "second", "disputed"),
    [
        ("Always use metric units.", "Always use imperial units.", 1),
        ("Always use bullet points.", "Never give me bullet points.", 1),
        ("Always keep emails short.", "Always give me detailed code reviews.", 0),
        pytest.param("Always cite sources.", "Always check sources.", 0, marks=MISSED),
    ],
)
def test_instructions_are_disputed_if_both_cannot_be_followed(tell, first, second, disputed):
    tell(first, second)
    assert (Card.objects.count(), conflicts()) == (2, disputed)
