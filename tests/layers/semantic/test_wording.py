import pytest

from layers.semantic.wording import activity, doings, gist


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I love hiking in the mountains.", "Hiking in the mountains is something I really enjoy!"),
        ("I listen to audiobooks during my commute", "During my commute I listen to audiobooks."),
        ("I listen to audiobooks during my commute", "I've been listening to audiobooks during my commute lately"),
        ("I don't like crowded beaches", "I've noticed I'm really not a fan of crowded beaches"),
        ("I hate crowded beaches", "I can't stand crowded beaches"),
        ("我喜欢在山里徒步", "我真的很喜欢在山里徒步啊！"),
    ],
)
def test_two_wordings_of_one_statement_have_one_gist(one, other):
    assert gist(one) == gist(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I swim before work", "I swim after work"),
        ("I prefer tea to coffee", "I prefer coffee to tea"),
        ("I take 1.5 mg of melatonin", "I take 15 mg of melatonin"),
        ("My budget is $500", "My budget is €500"),
        ("I love anime", "I love animals"),
        ("I like fish", "I like fishing"),
        ("I take vitamin A", "I take vitamin"),
        ("I write C++", "I write C"),
        ("I work with Joan", "I work with John"),
        ("I work at Acme", "I worked at Acme"),
        ("I have a doctor", "I am a doctor"),
        ("I like dogs", "Dogs like me"),
        ("I like olives", "I don't like olives"),
        ("I like jazz", "I like jazz on vinyl"),
        ("I keep the freezer at -18", "I keep the freezer at 18"),
        ("牛奶", "奶牛"),
        ("我喜欢喝酒", "我喜欢酒吧"),
    ],
)
def test_statements_that_differ_have_different_gists(one, other):
    assert gist(one) != gist(other)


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
