import pytest

from layers.language.smalltalk import is_small_talk, is_yes_or_no

SPEAKERS = ["Melanie", "Omar Haddad", "小王"]


@pytest.mark.parametrize(
    "text",
    [
        "Hi Mel! How are you?",
        "ok thanks",
        "How can I help you today?",
        "Good morning, Omar",
        "Hey Laura!",
        "Thank you, Laura!",
        "That’s great, thank you so much!",
        "hahaha 😂",
        "👍",
        "...",
        "ＯＫ！",
        "You're welcome! Let me know if you need anything else.",
        "Is there anything else I can help you with?",
        "Bye, take care!",
        "哈哈，好的",
        "谢谢你",
        "小王你好呀",
        "好的好的，明白了",
        "请问有什么可以帮您的吗？",
        "ok谢谢",
    ],
)
def test_pleasantries_are_small_talk(text: str) -> None:
    assert is_small_talk(text, SPEAKERS)


@pytest.mark.parametrize(
    "text",
    [
        "Hi, I'm Dana",
        "Thanks, my order is 4471",
        "7 Mill Lane",
        "Paris",
        "42",
        "Omar",
        "Morning",
        "Hello Kitty",
        "No, Laura.",
        "Thanks, Laura is my sister",
        "Thanks, Laura will do",
        "Thank you, Victoria sounds good.",
        "No worries, April.",
        "No nuts",
        "Thanks for the scarf",
        "See you on Friday",
        "Melanie is great",
        "I'm not ok",
        "Привет, я Аня",
        "你好，我叫李雷",
        "哈尔滨",
        "不要辣",
        "不好",
        "谢谢，我对花生过敏",
    ],
)
def test_anything_with_content_is_kept(text: str) -> None:
    assert not is_small_talk(text, SPEAKERS)


@pytest.mark.parametrize(
    "text",
    [
        "yes please",
        "Sure!",
        "nope",
        "ok",
        "No, thank you.",
        "Sounds good",
        "好的",
        "不用了",
        "可以，谢谢",
    ],
)
def test_a_bare_assent_or_refusal_is_a_yes_or_no(text: str) -> None:
    assert is_yes_or_no(text) and is_small_talk(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "thanks",
        "hello",
        "Yes, the blue one",
        "no sugar",
        "谢谢",
        "好的，周五吧",
    ],
)
def test_other_short_turns_are_no_yes_or_no(text: str) -> None:
    assert not is_yes_or_no(text)


def test_a_long_run_of_pleasantries_does_not_hide_its_last_word() -> None:
    assert not is_small_talk("ok thanks " * 25 + "Lisbon")
