from datetime import UTC, datetime, timedelta

import pytest

from layers.core.models import Memory
from layers.semantic.models import Card


def card_with(word):
    return Card.objects.select_related("memory", "entity").get(memory__text__icontains=word)


def test_a_card_has_its_shape_and_its_source(tell):
    (episode,) = tell("Is it raining? At work I prefer formal emails.")
    card = Card.objects.get()
    assert (card.memory.text, card.memory.kind) == ("At work I prefer formal emails.", "preference")
    assert (card.entity.is_user, card.attribute, card.value, card.stance) == (True, "prefers", "formal emails", 1)
    assert card.context == "at work"
    assert "writing" in card.domains
    assert [evidence.episode for evidence in card.evidence.all()] == [episode]


def test_a_second_mention_confirms_the_card_and_adds_a_source(tell):
    tell("I love rowing.", conversation="1")
    first = Card.objects.select_related("memory").get()
    tell("I really enjoy rowing!", conversation="2")
    second = Card.objects.get()
    assert (first.confirmed, second.confirmed, second.memory.sources.count()) == (False, True, 2)
    assert second.memory.confidence > first.memory.confidence


def test_firm_wording_gives_more_confidence_than_hedging(tell):
    tell("I am definitely allergic to kiwi.", "I'm allergic to soy.", "I think I'm allergic to celery.")
    firm, plain, hedged = (card_with(word).memory.confidence for word in ("kiwi", "soy", "celery"))
    assert firm > plain > hedged


def test_a_recent_mention_counts_for_more_than_an_old_one(tell):
    for user, days in (("old", 700), ("recent", 3)):
        tell({"text": "I love rowing.", "at": datetime.now(UTC) - timedelta(days=days)}, user=user, conversation="1")
        tell("I love rowing.", user=user, conversation="2")
    confidence = dict(Memory.objects.filter(layer="semantic").values_list("end_user__external_id", "confidence"))
    assert confidence["recent"] > confidence["old"]


def test_a_fact_about_a_neighbour_is_filed_under_the_neighbour(tell):
    tell("My neighbour Tom lives in Hove.", "He is allergic to cats.", "I live in Lewes.")
    assert [card_with(word).entity.name for word in ("Hove", "cats")] == ["Tom", "Tom"]
    assert (card_with("Hove").entity.aliases, card_with("Lewes").entity.is_user) == (["neighbour"], True)


def test_a_card_says_whom_its_pronoun_stands_for(tell):
    tell("My sister Nora teaches the cello.", "She lives in Rome.")
    assert card_with("Rome").memory.text == "(sister Nora) She lives in Rome."


def test_with_named_speakers_i_is_the_speaker(tell):
    tell({"text": "I live in Leeds.", "name": "Ola"}, {"text": "I live in York.", "name": "Per"})
    assert {(card.entity.name, card.value, card.memory.state) for card in Card.objects.all()} == {
        ("Ola", "Leeds", "active"),
        ("Per", "York", "active"),
    }


def test_a_bare_answer_carries_its_question(tell):
    tell({"role": "assistant", "text": "Where do you live?"}, "Tromsø")
    card = Card.objects.get()
    assert (card.memory.text, card.attribute, card.value) == ("Where do you live? — Tromsø", "home", "Tromsø")


@pytest.mark.parametrize(("answer", "cards"), [("No, and never ask again.", 1), ("No thanks.", 0)])
def test_only_a_firm_no_to_an_offer_lasts(tell, answer, cards):
    tell({"role": "assistant", "text": "Would you like to join our newsletter?"}, answer)
    assert Card.objects.filter(stance=-1, memory__kind="constraint").count() == Card.objects.count() == cards


def test_clauses_with_shapes_of_their_own_become_cards_that_change_alone(tell):
    tell("I live in Oslo and work at Equinor.", "I moved to Bergen.")
    assert set(Card.objects.filter(ending="").values_list("value", flat=True)) == {"Equinor", "Bergen"}


def test_users_share_no_cards_or_entities(tell):
    tell("I live in Oslo.", user="ada")
    tell("I live in Rome.", user="bob")
    assert [card.memory.state for card in Card.objects.all()] == ["active", "active"]
    assert len({card.entity_id for card in Card.objects.all()}) == 2


def test_a_statement_after_a_harnesss_note_is_read_in_its_own_place(tell):
    tell("<system-reminder>\nNever edit files without asking.\n</system-reminder>\nI live in Tartu.")
    assert [card.memory.text for card in Card.objects.all()] == ["I live in Tartu."]


def test_a_turn_with_its_own_subject_is_not_filed_like_the_turn_before(tell):
    tell("我的生日是7月2日。", "我的狗叫豆包。")
    assert (card_with("7月").attribute, card_with("豆包").attribute) == ("birthday", "dog")
