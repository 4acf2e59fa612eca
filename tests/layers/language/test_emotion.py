import pytest

from layers.language.traits import Emotion, read_emotion


@pytest.mark.parametrize(
    "text",
    [
        "I'm not happy with the repair",
        "I don’t think it was very good",
        "Thanks, but it still doesn't work",
        "Great, it broke again",
        "Thanks for nothing",
        "I'd love a refund",
        "Wonderful. Another delay.",
        "I just love how the app crashes whenever I save",
        "Perfect, now I can't log in",
        "Thanks a lot, you deleted my notes",
        "I was hoping for a great stay, but the room was filthy",
        "Nice job losing my luggage",
        "I wish I could say I enjoyed it",
        "Lovely, the third outage this month",
        "Your app is amazing at losing my data",
        "Thanks so much for making me wait an hour",
        "质量不怎么样",
        "I feel so lonely these days",
        "不太满意",
        "真是太好了，又坏了",
        "谢谢，但还是不行",
        "你们的服务可真好，等了两个小时",
        "一点都不好吃",
        "我今天很难过",
    ],
)
def test_a_complaint_is_negative_however_it_is_dressed(text: str) -> None:
    assert read_emotion(text) is Emotion.NEGATIVE


@pytest.mark.parametrize(
    "text",
    [
        "I loved the concert",
        "Not bad at all",
        "I can't wait for the trip!",
        "Couldn't be happier",
        "Thanks, that fixed it",
        "It no longer crashes, I'm so relieved",
        "这家店不错",
        "今天特别开心",
        "问题解决了，谢谢",
    ],
)
def test_pleasure_is_positive_even_in_negative_words(text: str) -> None:
    assert read_emotion(text) is Emotion.POSITIVE


@pytest.mark.parametrize(
    "text",
    [
        "Nice, it ate my draft",
        "Thank you, I now own two left shoes",
        "好棒哦，钥匙锁车里了",
    ],
)
def test_applause_before_an_unknown_mishap_is_not_taken_for_praise(text: str) -> None:
    assert read_emotion(text) is not Emotion.POSITIVE


@pytest.mark.parametrize(
    "text",
    [
        "The food was delicious but the waiter was rude",
        "Cute design, shame about the strap",
        "I'm excited and a bit nervous",
        "风景很漂亮，但是酒店太差了",
    ],
)
def test_good_and_bad_together_are_mixed(text: str) -> None:
    assert read_emotion(text) is Emotion.MIXED


@pytest.mark.parametrize(
    "text",
    [
        "",
        "The train leaves at nine",
        "What is a good laptop for students?",
        "I'd like a table for two",
        "Good morning",
        "I don't work on Fridays",
        "我住在杭州",
        "麻烦你查一下订单",
    ],
)
def test_facts_questions_and_wishes_are_neutral(text: str) -> None:
    assert read_emotion(text) is Emotion.NEUTRAL
