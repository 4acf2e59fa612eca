import pytest

from layers.language.traits import Trait, read_traits


def test_the_stored_values_never_change() -> None:
    assert {trait.name: trait.value for trait in Trait} == {
        "FIRST_PERSON": 1,
        "ENDS_IN_QUESTION": 2,
        "ONLY_ASKS": 4,
        "TIME_WORD": 8,
        "PREFERENCE": 16,
        "LEANS_BACK": 32,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", Trait(0)),
        ("The shop sells maps and old postcards.", Trait(0)),
        ("I moved house last week. Did you?", Trait.FIRST_PERSON | Trait.TIME_WORD | Trait.ENDS_IN_QUESTION),
        ("我昨天去了医院", Trait.FIRST_PERSON | Trait.TIME_WORD),
    ],
)
def test_a_turn_has_just_the_traits_it_shows(text: str, expected: Trait) -> None:
    assert read_traits(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Wow, nice! Where did you buy it?",
        "which colour do you want",
        "Tell me about the trip.",
        "你好！你住在哪里？",
    ],
)
def test_questions_with_pleasantries_only_ask(text: str) -> None:
    assert Trait.ONLY_ASKS in read_traits(text)


@pytest.mark.parametrize(
    "text",
    [
        "I got a puppy. Any tips?",
        "Since I'm vegan, what can I order?",
        "What should I pack for my trip to Oslo, where I start work in May?",
        "我刚搬到成都，哪里好玩？",
    ],
)
def test_a_question_that_tells_something_does_more_than_ask(text: str) -> None:
    assert Trait.ONLY_ASKS not in read_traits(text)


@pytest.mark.parametrize(
    "text",
    [
        "I have an aversion to crowds",
        "I’m allergic to cats",
        "I steer clear of horror films",
        "Can't stand coriander",
        "I refuse to fly budget airlines",
        "We only eat fish on Fridays",
        "Opera just isn't my thing",
        "I'd rather take the train",
        "Loud bars give me a headache",
        "I'm not really into jazz",
        "I've gone off coffee",
        "我不吃香菜",
        "受不了太吵的地方",
        "我更喜欢靠窗的座位",
    ],
)
def test_likes_dislikes_and_limits_are_preferences(text: str) -> None:
    assert Trait.PREFERENCE in read_traits(text)


@pytest.mark.parametrize(
    "text",
    [
        "Do you like jazz?",
        "I'd like to know the time",
        "It looks like rain",
        "I love that idea!",
        "I need to leave at six",
        "你喜欢什么颜色？",
    ],
)
def test_manners_and_questions_are_no_preferences(text: str) -> None:
    assert Trait.PREFERENCE not in read_traits(text)


@pytest.mark.parametrize(
    "text",
    [
        "Yes, the blue one.",
        "It was great",
        "The second option",
        "7 Mill Lane",
        "About three years.",
        "Me too!",
        "yes please",
        "那就这个吧",
        "蓝色的",
    ],
)
def test_answers_and_fragments_lean_back(text: str) -> None:
    assert Trait.LEANS_BACK in read_traits(text)


@pytest.mark.parametrize(
    "text",
    [
        "I live in Oslo",
        "My brother teaches chemistry in Lyon",
        "Dana resigned",
        "Hello!",
        "我住在杭州",
    ],
)
def test_whole_statements_stand_alone(text: str) -> None:
    assert Trait.LEANS_BACK not in read_traits(text)
