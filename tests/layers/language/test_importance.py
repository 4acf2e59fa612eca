import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.language.traits import confidence, importance, is_reflection

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)


@pytest.mark.parametrize(
    "text",
    [
        "We decided to use Postgres",
        "Let's go with the cheaper plan",
        "Never deploy on a Friday",
        "The report is due on Monday",
        "I promised Ana a draft",
        "I'm allergic to penicillin",
        "Remember that the gate code changed",
        "Can you remember that I park on level two?",
        "Our budget is 4,000 euros",
        "我们决定用方案二",
        "周五之前必须交",
        "我对海鲜过敏",
        "记住，发票抬头用公司名",
    ],
)
def test_decisions_constraints_and_safety_matter_most(text: str) -> None:
    assert importance(text) >= 0.8


@pytest.mark.parametrize(
    "text",
    [
        "My sister lives in Leeds",
        "I prefer window seats",
        "We got married in Porto",
        "I work as a nurse",
        "我喜欢爬山",
        "我上个月搬家了",
    ],
)
def test_personal_facts_and_preferences_come_next(text: str) -> None:
    assert 0.6 <= importance(text) <= 0.75


@pytest.mark.parametrize(
    "text",
    [
        "The bus was crowded",
        "There is a new bakery on the corner",
        "外面在下雨",
    ],
)
def test_ordinary_remarks_are_middling(text: str) -> None:
    assert 0.35 <= importance(text) <= 0.45


@pytest.mark.parametrize(
    "text",
    [
        "When is the deadline?",
        "Wow, that looks gorgeous!",
        "ok thanks",
        "截止日期是哪天？",
        "太厉害了",
    ],
)
def test_questions_and_reactions_matter_least(text: str) -> None:
    assert importance(text) <= 0.3


@pytest.mark.parametrize(
    "text",
    [
        "I might move to Oslo",
        "I heard the shop is closing",
        "If I were rich I'd buy a boat",
        "I'm not sure it was Tuesday",
        "我可能会换工作",
        "听说他辞职了",
    ],
)
def test_hedges_hearsay_and_suppositions_lower_confidence(text: str) -> None:
    assert 0.4 <= confidence(text) <= 0.55


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I live in Oslo", 0.8),
        ("We left in May", 0.8),
        ("I will definitely be there", 0.95),
        ("我肯定去", 0.95),
    ],
)
def test_plain_and_firm_statements_are_trusted(text: str, expected: float) -> None:
    assert confidence(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Next time I should check the logs first",
        "In hindsight, the rollout was rushed",
        "I should have asked before deleting it",
        "Lesson learned: pin the versions",
        "下次应该先备份",
        "复盘一下，问题出在沟通",
    ],
)
def test_a_lesson_is_a_reflection(text: str) -> None:
    assert is_reflection(text)


@pytest.mark.parametrize(
    "text",
    [
        "See you next time",
        "I should have time on Friday",
        "What should I do next time?",
        "I learned Spanish at school",
        "下次见",
    ],
)
def test_plans_and_questions_are_no_reflections(text: str) -> None:
    assert not is_reflection(text)


@quick
@given(st.text())
def test_scores_stay_between_zero_and_one(text: str) -> None:
    assert 0 <= importance(text) <= 1
    assert 0 <= confidence(text) <= 1
