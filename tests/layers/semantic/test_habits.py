import pytest

from layers.semantic.habits import activity, doings


@pytest.mark.parametrize(
    "text",
    [
        "Went swimming before work again.",
        "This morning I cycled to the office",
        "I've been practising the cello",
        "Couldn't sleep again last night",
        "今天上班前又去游泳了",
        "我昨晚跑了五公里",
    ],
)
def test_a_report_of_ones_own_doing_is_found_in_its_own_words(text):
    assert doings(text) == (text,)


@pytest.mark.parametrize(
    "text",
    [
        "Went swimming before work again?",
        "Did I go swimming before work",
        "Book a lane at the pool before work",
        "I wanted to go swimming before work",
        "If I went swimming before work I would be fitter",
        'Translate this: "I went swimming before work"',
        "My sister went swimming before work",
        "I had no idea.",
        "I had a great day",
        "Thanks, good morning!",
        "Got it",
        "I couldn't agree more.",
        "我妈今天又去游泳了",
        "今天又下雨了",
        "今天去游泳了吗？",
    ],
)
def test_questions_tasks_wishes_small_talk_and_other_peoples_doings_are_no_reports(text):
    assert doings(text) == ()


def test_an_activity_is_the_same_whenever_it_was_and_however_it_is_told():
    assert activity("Went swimming before work again") == activity("I had a swim before work this morning")
    assert activity("Went swimming before work") != activity("Went swimming after work")
