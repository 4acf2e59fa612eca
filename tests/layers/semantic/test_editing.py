from datetime import date, timedelta

import pytest
from django.utils import timezone

from layers.core.errors import InvalidInput
from layers.core.models import ReviewItem
from layers.core.workspaces import ensure_end_user
from layers.semantic import declared_attributes, editing
from layers.semantic.conflicts import ConflictDecision, decide, undo
from layers.semantic.direct_cards import write_card
from layers.semantic.models import Card

ASKED = {"role": "assistant", "text": "Where do you live?"}


@pytest.fixture
def ada(workspace):
    return ensure_end_user(workspace=workspace, user_id="ada")


def current():
    return list(Card.objects.filter(ending="").order_by("pk"))


def corrected(card, text):
    editing.correct(memory=card.memory, text=text, actor="lee")
    return Card.objects.get(pk=card.pk)


@pytest.mark.parametrize(
    ("key", "many", "text", "value"),
    [
        ("purchase", True, "Purchase: tarp", "tarp"),
        ("purchase", True, "A green tarp", "A green tarp"),
        ("mood", False, "My mood is fine until Friday.", "fine until Friday"),
        ("购买记录", True, "购买记录：帐篷", "帐篷"),
        ("jobTitle", False, "I work as a nurse.", "a nurse"),
    ],
)
def test_a_corrected_value_stays_under_its_key(workspace, ada, key, many, text, value):
    attribute = declared_attributes.declare(workspace=workspace, key=key, many=many, actor="test")
    corrected(
        declared_attributes.write_value(end_user=ada, attribute=attribute, key=key, value="tent", actor="test"), text
    )
    (card,) = declared_attributes.values_of(end_user=ada, attributes=[attribute])[attribute.key]
    assert (card.value, card.memory.valid_until) == (value, None)


def test_a_corrected_answer_still_fills_its_attribute(tell):
    tell(ASKED, "Tromsø")
    card = corrected(Card.objects.get(), "Where do you live? — Bodø")
    assert (card.attribute, card.value, card.relations.get().target.name) == ("home", "Bodø", "Bodø")


def test_a_corrected_card_stays_with_whom_its_pronoun_meant(tell):
    tell("My sister Nora is a nurse.", "She lives in Rome.")
    card = Card.objects.get(attribute="home")
    card = corrected(card, card.memory.text.replace("Rome", "Milan"))
    assert (card.entity.name, card.attribute, card.value) == ("Nora", "home", "Milan")


def test_a_corrected_date_moves_the_end_of_a_plan(ada):
    year = timezone.now().year + 1
    card = write_card(end_user=ada, text=f"My exam is on January 12, {year}.", kind="plan", actor="test")
    memory = corrected(card, f"My exam is on March 10, {year}.").memory
    assert (memory.happened_on, memory.valid_until.date()) == (date(year, 3, 10), date(year, 3, 25))


def test_a_passing_state_corrected_to_a_lasting_fact_no_longer_runs_out(tell):
    tell("I'm working from home this week.")
    memory = corrected(Card.objects.get(), "I am allergic to peanuts.").memory
    assert (memory.kind, memory.valid_until) == ("constraint", None)


def test_a_correction_keeps_the_end_that_an_app_gave(ada):
    until = timezone.now() + timedelta(days=90)
    card = write_card(end_user=ada, text="I live in Porto.", valid_until=until, actor="test")
    assert corrected(card, "I live in Braga.").memory.valid_until == until


def test_undoing_an_edit_puts_back_the_kind(tell):
    tell("I live in Leeds.", "I live in York.")
    item = decide(
        item=ReviewItem.objects.get(), decision=ConflictDecision.EDIT, text="I am allergic to nuts.", actor="lee"
    )
    undo(item=item, actor="lee")
    assert [(card.memory.kind, card.memory.state) for card in current()] == [("profile", "disputed")] * 2


def test_mending_a_typo_does_not_bring_back_a_settled_conflict(tell):
    tell("I live in Leeds.", "i live in York")
    decide(item=ReviewItem.objects.get(), decision=ConflictDecision.BOTH, actor="lee")
    assert corrected(current()[1], "I live in York.").memory.state == "active"


def test_the_cards_of_a_corrected_episode_follow_it(tell, ask):
    episode, _ = tell("I live in Porto.", "I hate cilantro.")
    editing.correct(memory=episode, text="I live in Braga.", actor="lee")
    assert [card.value for card in current()] == ["cilantro", "Braga"]
    assert "Porto" not in ask("Where do I live?").context


def test_a_restored_card_keeps_an_end_that_lies_ahead(tell):
    tell("I'm working from home this week.")
    memory = Card.objects.get().memory
    until = memory.valid_until
    editing.archive(memory=memory, actor="lee")
    editing.restore(memory=memory, actor="lee")
    assert (memory.state, memory.valid_until) == ("active", until)


def test_the_refusal_of_a_text_is_translated(monkeypatch):
    monkeypatch.setattr(editing, "gettext", lambda message: "最多 %(most)s 个字符")
    with pytest.raises(InvalidInput, match="最多 2,000 个字符"):
        editing.checked_text(" ")


def test_a_card_cannot_be_dated_ahead(ada):
    with pytest.raises(InvalidInput, match="future"):
        write_card(end_user=ada, text="I moved to Braga.", at=timezone.now() + timedelta(days=1), actor="test")


def test_a_written_card_about_the_past_disputes_nothing(ada, tell):
    tell("I live in Oslo.")
    card = write_card(end_user=ada, text="I used to live in Bergen.", actor="test")
    assert (card.attribute, card.memory.state) == ("", "active")
