import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.queries import Intent, clean_query, complete_query, is_follow_up, read_intent

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)

LOOKS_BACK = Intent.PAST | Intent.RECOLLECTION


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hi! Um, could you please tell me where Dana works?", "where Dana works?"),
        ("Do you remember my sister’s name, by any chance?", "my sister’s name?"),
        ("I was wondering what I, um, ordered. Thanks!", "what I, ordered."),
        (
            "Busy day, the rain never stopped. Anyway, my real question is: who fixed the boiler?",
            "who fixed the boiler?",
        ),
        ("请问，那个，我的航班是几点？", "我的航班是几点？"),
        ("你还记得我妹妹的生日吗？", "我妹妹的生日？"),
        ("今天好累啊。我真正想问的是，会议在哪开？", "会议在哪开？"),
    ],
)
def test_filler_and_framing_are_dropped(text: str, expected: str) -> None:
    assert clean_query(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "When did Dana sell her car?",
        "Well water test results",
        "Hello Kitty backpack price",
        "hello",
        "Do you remember?",
        "那个红色的包多少钱？",
        "他喜欢猫吗？",
    ],
)
def test_a_query_with_no_filler_or_nothing_else_is_unchanged(text: str) -> None:
    assert clean_query(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "and her brother?",
        "What about Tuesday?",
        "why?",
        "how much was it?",
        "Where does she work?",
        "Who else was there?",
        "Tell me more",
        "那她哥哥呢？",
        "为什么？",
        "它多少钱？",
    ],
)
def test_a_query_that_leans_on_earlier_turns_is_a_follow_up(text: str) -> None:
    assert is_follow_up(text)


@pytest.mark.parametrize(
    "text",
    [
        "When did Dana sell her car?",
        "Did my sister like her present?",
        "How long does it take to renew a passport?",
        "Is there a pharmacy near my flat?",
        "where were we?",
        "And what is my wife's favourite flower?",
        "thanks",
        "张伟什么时候卖了他的车？",
        "我的护照在哪呢？",
    ],
)
def test_a_query_that_names_its_subject_is_no_follow_up(text: str) -> None:
    assert not is_follow_up(text)


def test_a_follow_up_borrows_names_and_topic_words() -> None:
    completed = complete_query("and her brother?", ["Where does Dana work?", "At a bakery in Leeds.", "ok thanks"])
    assert completed.startswith("and her brother?")
    assert {"Dana", "work"} <= set(completed.split())


def test_a_chain_of_follow_ups_keeps_its_topic_but_not_the_one_before() -> None:
    earlier = ["Who is Omar?", "When did I buy the kayak?", "In June.", "where was it?"]
    completed = complete_query("how much was it?", earlier)
    assert "kayak" in completed
    assert "Omar" not in completed


def test_a_chinese_follow_up_is_completed() -> None:
    completed = complete_query("那她哥哥呢？", ["李娜在哪里工作？"])
    assert {"李娜", "工作"} <= set(completed.split())


def test_long_earlier_turns_do_not_drown_a_follow_up() -> None:
    own, *borrowed = complete_query("why?", [" ".join(f"topic{number}" for number in range(500))] * 20).split()
    assert own == "why?" and 1 <= len(borrowed) <= 6


def test_a_query_that_stands_alone_borrows_nothing() -> None:
    assert complete_query("Where is my passport?", ["Where does Dana work?"]) == "Where is my passport?"


@pytest.mark.parametrize(
    "text",
    [
        "Where were we?",
        "what did we talk about last time?",
        "Let’s pick up where we left off",
        "我们上次聊到哪了",
    ],
)
def test_asking_for_the_last_conversation_is_resuming(text: str) -> None:
    assert Intent.RESUME in read_intent(text)


@pytest.mark.parametrize(
    "text",
    [
        "Can you recommend a novel?",
        "Where should we eat?",
        "Help me plan a weekend away",
        "I'm looking for a new sofa",
        "Which laptop is best for travel?",
        "今晚吃什么好？",
        "推荐一部电影",
    ],
)
def test_asking_what_to_do_seeks_advice(text: str) -> None:
    assert read_intent(text) == Intent.ADVICE


@pytest.mark.parametrize(
    "text",
    [
        "When did I move?",
        "How long have I had the cat?",
        "Which came first, the move or the job?",
        "我什么时候搬的家？",
    ],
)
def test_asking_for_a_time_or_an_order_is_a_when(text: str) -> None:
    assert read_intent(text) & ~LOOKS_BACK == Intent.WHEN


@pytest.mark.parametrize(
    "text",
    [
        "What was the book you mentioned?",
        "Which wine did you recommend?",
        "Remind me of the recipe from our previous chat",
        "你之前推荐的那本书叫什么？",
    ],
)
def test_asking_for_an_earlier_answer_is_about_the_assistant(text: str) -> None:
    assert read_intent(text) & ~LOOKS_BACK == Intent.ASSISTANT_SAID


@pytest.mark.parametrize(
    "text",
    [
        "Where were we staying in Rome?",
        "What did I eat when I was in Rome?",
        "What did Dana recommend to Omar?",
        "What did we talk about regarding the lease?",
        "我的车是什么颜色？",
    ],
)
def test_a_plain_question_at_most_asks_what_happened(text: str) -> None:
    assert read_intent(text) in Intent.RECOLLECTION


@quick
@given(
    st.text(min_size=1)
    | st.lists(st.sampled_from(["um", "please", "hi", ",", "?", " ", "请问", "吗"]), min_size=1).map(" ".join)
)
def test_a_query_is_never_cleaned_away(text: str) -> None:
    assert clean_query(text)


@pytest.mark.parametrize(
    ("text", "is_general"),
    [
        ("What do I like?", True),
        ("Do you know what I'm into?", True),
        ("Tell me my likes and dislikes", True),
        ("我平时都喜欢些什么？", True),
        ("What do I like to drink?", False),
        ("What music do I like?", False),
        ("我喜欢什么颜色？", False),
    ],
)
def test_only_a_question_without_a_subject_asks_for_every_taste(text, is_general):
    assert (Intent.TASTES in read_intent(text)) == is_general


@pytest.mark.parametrize(
    ("text", "is_general"),
    [
        ("Show me everything you've learned about me.", True),
        ("Do you remember who I am?", True),
        ("关于我，你还记得什么？", True),
        ("What do you know about me and Anna?", False),
        ("Who am I meeting on Friday?", False),
        ("你知道我的什么药快吃完了吗？", False),
    ],
)
def test_only_a_question_without_a_subject_asks_for_the_profile(text, is_general):
    assert (Intent.PROFILE in read_intent(text)) == is_general
