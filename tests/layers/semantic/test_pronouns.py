"""Agents post each turn by itself, and a pronoun must reach across those posts as it does within one."""

import pytest

from layers.core.models import Memory

REPLY = {"role": "assistant", "text": "Good to know."}


def cards(user="ada"):
    found = Memory.objects.filter(layer="semantic", end_user__external_id=user)
    return sorted((card.text, card.state) for card in found)


@pytest.mark.parametrize(
    ("turns", "current"),
    [
        (["My son is 6.", REPLY, "Sorry, he's 7."], "7"),
        (["My wife is Anna.", "She's a vegetarian.", "My boss is Kate.", "She's a vegetarian."], "Kate) She's a veg"),
        (["My sister is Nora.", REPLY, "She lives in Bath.", REPLY, "She works at a bank."], "Nora) She works"),
        (["My daughter is Mia.", REPLY, "She's allergic to nuts."], "Mia) She's allergic"),
        (["我妹妹叫林悦。", "她住在苏州。"], "林悦) 她住在苏州"),
    ],
)
def test_turns_posted_one_by_one_give_the_cards_of_one_post(tell, turns, current):
    tell(*turns, user="together")
    for turn in turns:
        tell(turn)

    assert cards() == cards("together")
    assert any(current in text and state == "active" for text, state in cards())


@pytest.mark.parametrize("apart", [{"conversation": "other"}, {"agent_id": "other"}, {"sensitivity": "high"}])
def test_a_name_is_not_borrowed_from_another_conversation_or_agent_or_an_encrypted_turn(tell, apart):
    tell("My sister is Nora.", **apart)
    tell("She lives in Bath.")
    assert ["Bath" in text for text, _ in cards() if "Nora" in text] == [False]


@pytest.mark.parametrize("digression", ["Who is Taylor Swift?", "I met a nice woman at the gym."])
def test_a_name_is_not_borrowed_past_a_turn_about_something_else(tell, digression):
    for turn in ("My sister is Nora.", digression, "She lives in New York."):
        tell(turn)
    assert ["York" in text for text, _ in cards() if "Nora" in text] == [False]


def test_a_name_that_a_person_has_corrected_does_not_come_back(tell, api):
    tell("My sister is Anna.")
    card = Memory.objects.get(layer="semantic")
    reply = api.patch(f"/api/v1/memories/{card.pk}", {"text": "My sister is Hanna."}, content_type="application/json")
    assert reply.status_code == 200
    tell("She lives in Paris.")
    assert not any("Anna" in text for text, _ in cards())


def test_a_rebuild_reads_them_the_same_way(tell, rebuild):
    tell("My sister is Nora.")
    tell("She lives in Bath.")
    before = cards()
    rebuild()
    assert cards() == before


def test_a_chinese_card_keeps_the_thing_that_its_pronoun_means(tell):
    tell("我报名的那个陶艺班，它的学费是两千块。", "我报名的那个游泳班，它的学费是九百块。")

    cards = Memory.objects.filter(layer="semantic", text__contains="学费").order_by("at", "pk")
    assert [("陶艺班" in card.text, "游泳班" in card.text) for card in cards] == [(True, False), (False, True)]
