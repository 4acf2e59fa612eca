import random
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.display import url_of
from dashboard.labels import DOMAINS
from dashboard.memories import details
from dashboard.memories.details import marked_diff, word_diff
from layers.core.models import Memory
from layers.language import lexicon
from tests.dashboard.memories import card, send
from tests.dashboard.pages import listed, read


def test_a_card_says_how_it_is_understood_and_a_second_mention_confirms_it(staff, tell):
    (episode,) = tell("My sister Nora lives in Bath.")
    memory = card("Bath")
    page = read(staff, url_of(memory))
    assert "Tentative" in page
    assert "About Nora Attribute home Value Bath Stance Affirms" in page
    assert "Stability Stable" in page
    assert url_of(episode) in staff.get(url_of(memory)).text
    assert "Cards drawn from it My sister Nora lives in Bath." in read(staff, url_of(episode))
    tell("My sister Nora lives in Bath.", conversation="later")
    assert re.search("Confirmed .* Evidence 2 .* Said again", read(staff, url_of(memory)))


def test_every_card_of_a_chain_shows_it_in_order_with_the_kind_of_each_change(staff, tell):
    tell("I live in York.", "I moved to Leeds.", "I moved to Bristol.")
    stated = "Superseded The user stated a change"
    for town in ("York", "Leeds", "Bristol"):
        chain = re.search("How it has changed (.*) Evidence", read(staff, url_of(card(town))))[1]
        assert re.match(f"I live in York.*{stated}.*to Leeds.*{stated}.*to Bristol.*Active$", chain)


def test_a_forgotten_card_says_who_asked_and_when_it_goes_until_it_is_restored(staff, tell):
    tell({"text": "I have asthma.", "name": "Ola"}, {"text": "Please forget that I have asthma.", "name": "Ola"})
    memory = card("asthma")
    asked = "The user asked to forget it .* Please forget that I have asthma. Ola .* deletes it for good. Restore"
    assert re.search(asked, read(staff, url_of(memory)))
    assert listed(staff, "memories", state="asked") == [memory]
    send(staff, memory, "restore")
    assert memory.state == "active" and "for good" not in read(staff, url_of(memory))


def test_a_long_chain_is_shown_as_far_as_its_reach(tell, monkeypatch):
    monkeypatch.setattr(details, "REACH", 1)
    tell(*(f"I moved to {town}." for town in ("York", "Leeds", "Bristol", "Derby", "Exeter")))
    assert [one.value for one in details.lineage_of(card("Bristol").card).chain] == ["Leeds", "Bristol", "Derby"]


def test_a_disputed_card_leads_to_its_rival_and_to_review(staff, tell):
    tell("My birthday is 3 March.", "My birthday is 19 June.")
    march = card("March")
    assert "It conflicts with Settle it in Review My birthday is 19 June." in read(staff, url_of(march))
    link = re.search(r'href="([^"]+)">Settle it', staff.get(url_of(march)).text)[1]
    assert "19 June" in staff.get(link.replace("&amp;", "&"), follow=True).text


def test_cards_are_filtered_by_kind_mark_domain_and_attribute(staff, tell):
    tell("I am allergic to peanuts.", "I live in York.", "I live in York.", "I moved to Leeds.")
    allergy, york, leeds = card("peanuts"), card("York"), card("Leeds")
    assert listed(staff, "memories", kind="constraint") == listed(staff, "memories", attribute="allergy") == [allergy]
    assert allergy in listed(staff, "memories", domain="food")
    assert listed(staff, "memories", mark="confirmed") == [york]
    assert listed(staff, "memories", attribute="home", state="current") == [leeds]
    assert "Semantic Constraint Active" in read(staff, "/console/memories/", kind="constraint")


def test_every_life_domain_has_a_label():
    assert set(DOMAINS) == set(lexicon.table("domains")["words"])


@pytest.mark.parametrize("layer", ["episodic", "semantic"])
def test_a_correction_is_what_search_finds_and_its_history_is_a_diff(staff, tell, find, layer):
    tell("I live in York.")
    memory = Memory.objects.get(layer=layer)
    page = send(staff, memory, "correct", text="I live in Leeds.", reason="She rang us").text
    assert "I live in <del>York</del><ins>Leeds</ins>." in page
    assert "She rang us" in page
    assert memory.revisions.get(version=2).actor == "user:sam"
    assert "I live in Leeds." in find("Leeds")


@pytest.mark.parametrize("layer", ["episodic", "semantic"])
def test_a_memory_is_pinned_archived_and_restored(staff, tell, ask, layer):
    tell("I am allergic to peanuts.")
    memory = Memory.objects.get(layer=layer)

    def is_loaded():
        return memory.pk in ask("What is the boiling point of ethanol?").trace.loaded

    seen = [is_loaded()]
    for edit in ("pin", "archive", "restore", "unpin"):
        send(staff, memory, edit)
        seen.append(is_loaded())
    assert seen == [False, True, False, True, False]
    assert "State: Active → Archived" in read(staff, url_of(memory))


def test_a_stale_tab_saves_nothing_keeps_what_was_typed_and_can_be_sent_again(staff, tell):
    tell("I live in York.")
    memory = card("York")
    send(staff, memory, "correct", text="I live in Leeds.")
    refused = send(staff, memory, "correct", version=1, text="I live in Hull.")
    assert all(words in refused.text for words in ("nothing was saved", "I live in Leeds.", "I live in Hull."))
    assert (memory.text, memory.version) == ("I live in Leeds.", 2)
    send(staff, memory, "correct", version=refused.context["form"]["version"].value(), text="I live in Hull.")
    assert memory.text == "I live in Hull."


@pytest.mark.parametrize(
    "fields", [{"text": " "}, {"text": "a" * 2001}, {"text": "a\0"}, {"reason": "r" * 501}, {"version": "x"}]
)
def test_a_bad_correction_is_explained_and_changes_nothing(staff, tell, fields):
    (memory,) = tell("I keep bees.")
    response = send(staff, memory, "correct", **{"text": "I keep wasps."} | fields)
    assert list(response.context["form"].errors) == list(fields)
    assert re.search('class="(errorlist|notice error)', response.text)
    assert memory.version == 1


def test_opening_an_edit_changes_nothing_and_sending_one_stays_in_the_console(staff, tell):
    (memory,) = tell("I keep bees.")
    assert "No agent gets its statement" in read(staff, url_of(memory, "archive"), version=1)
    assert staff.post(url_of(memory, "pin"), {"version": 1, "next": "/elsewhere/"}).url == url_of(memory)


def test_a_passing_state_shows_its_end(staff, tell):
    tell({"text": "I am working from home until Friday.", "at": timezone.now() - timedelta(days=30)})
    assert "It ran out" in read(staff, url_of(card("Friday")))


@pytest.mark.parametrize(
    ("before", "after", "marked"),
    [
        ("周会在周三下午", "周会在周四下午", "周会在周<del>三</del><ins>四</ins>下午"),
        ("我们用MySQL了", "我们用MariaDB了", "我们用<del>MySQL</del><ins>MariaDB</ins>了"),
        ("at 10:30", "at 10:45", "at <del>10:30</del><ins>10:45</ins>"),
        ("in red rooms", "in blue halls", "in <del>red rooms</del><ins>blue halls</ins>"),
        ("a <b>", "a <i>", "a &lt;<del>b</del><ins>i</ins>&gt;"),
    ],
)
def test_a_diff_marks_whole_words_and_single_chinese_characters(before, after, marked):
    assert marked_diff(before, after) == marked


def test_both_texts_can_be_read_back_from_their_diff():
    chance, parts = random.Random(3), ["tea", "don't", " ", "  ", "\n", "茶", "咖啡", "。", ".", "9:30", "🍵", "_"]
    for _ in range(300):
        before, after = ("".join(chance.choices(parts, k=chance.randrange(15))) for _ in range(2))
        pieces = word_diff(before, after)
        assert "".join(text for change, text in pieces if change != "added") == before
        assert "".join(text for change, text in pieces if change != "removed") == after
