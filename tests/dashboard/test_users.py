import random
import re
from datetime import timedelta
from itertools import combinations

import pytest
from django.utils import timezone

from dashboard.display import url_of
from dashboard.users import graph, profile
from layers.core.models import EndUser
from layers.semantic.direct_cards import write_card
from layers.semantic.models import Entity
from tests.dashboard.memories import card, send
from tests.dashboard.pages import listed, read

FAMILY = ["My sister Nora lives in Bath.", "My friend Maud lives in Bath.", "I live in York.", "I moved to Leeds."]


def user(name="ada"):
    return EndUser.objects.get(external_id=name)


def found(client, search):
    return [one.external_id for one in listed(client, "users", q=search)]


def test_a_user_is_found_by_id_name_or_their_own_words(staff, tell, other):
    tell("My name is Ada Whitlock.", "Did I tell you about the cello in Bath?")
    tell({"text": "我上周去了杭州。", "name": "小林"}, {"role": "assistant", "text": "Try the cello."}, user="u-17")
    tell("I play the cello in Bath.", user="stranger", workspace=other)
    write_card(end_user=user("u-17"), text="My name is Lin Zhiyuan.", actor="test")
    assert found(staff, "whitlock") == found(staff, "bath CELLO") == found(staff, "cello") == ["ada"]
    assert found(staff, "U-1") == found(staff, "小林") == found(staff, "杭州") == found(staff, "zhiyuan") == ["u-17"]
    assert found(staff, "%") == found(staff, "cello whitlock") == found(staff, "cello " * 500) == []
    assert "ada Ada Whitlock" in read(staff, "/console/users/")


def test_a_search_shows_what_matched_even_deep_in_a_message(staff, tell):
    tell("It rained and rained. " * 20 + "Then <b>C++</b> broke.")
    page = staff.get("/console/users/", {"q": "c++"}).text
    assert re.search(r"…[^<]+&lt;b&gt;<mark>C\+\+</mark>&lt;/b&gt; broke", page)
    assert "Their id or name" in read(staff, "/console/users/", q="ada")


def test_the_profile_has_what_holds_now_and_warns_of_conflicts(staff, tell):
    tell(*FAMILY, "I hate cilantro.", "My birthday is 3 March.", "My birthday is 19 June.")
    profile, _, rest = read(staff, url_of(user())).partition("Latest episodes")
    assert "1 conflict is open" in profile
    assert "Birthday 19 June Disputed 3 March Disputed Home Leeds" in profile
    assert "Dislikes I hate cilantro." in profile
    assert "York" not in profile
    assert "Sister Nora" in rest


def test_each_named_speaker_has_a_profile(staff, tell):
    tell({"text": "I live in York.", "name": "Kim"}, {"text": "I live in Leeds.", "name": "Lee"})
    assert "Home York" in read(staff, url_of(user()))
    assert "Home Leeds" in read(staff, url_of(user()), speaker="Lee")


def test_the_timeline_follows_event_time_and_holds_peoples_changes(staff, tell):
    then = timezone.now() - timedelta(days=40)
    tell({"text": "I moved to Leeds.", "at": then + timedelta(days=9)}, {"text": "I live in York.", "at": then})
    send(staff, card("Leeds"), "correct", text="I moved to Hull.", reason="Misheard")
    events = staff.get(url_of(user(), "timeline")).context["events"]
    assert [(event.happening.name, (event.at - then).days) for event in events] == [
        *[("CHANGED", 40), ("CHANGED", 9), ("LEARNED", 9), ("SAID", 9), ("LEARNED", 0), ("SAID", 0)]
    ]
    changes = staff.get(url_of(user(), "timeline"), {"show": "changed"})
    assert [event.successor for event in changes.context["events"]] == [None, card("Hull")]
    assert "<del>Leeds</del><ins>Hull</ins>" in changes.text
    assert "Misheard" in changes.text


def test_the_pages_of_a_timeline_hold_each_event_once(staff, tell, monkeypatch):
    tell(*FAMILY)

    def events(page):
        return staff.get(url_of(user(), "timeline"), {"p": page}).context["events"]

    whole = events("nonsense")
    monkeypatch.setattr(profile, "PAGE", 4)
    assert len(whole) == 9
    assert [*events(1), *events(2), *events(3)] == whole


def test_the_graph_moves_to_an_entity_with_its_properties_evidence_and_inferred_links(staff, tell):
    tell(*FAMILY)
    nora = Entity.objects.get(name="Nora")
    assert f'href="?entity={nora.pk}" aria-label="Nora"' in staff.get(url_of(user(), "graph")).text
    page = read(staff, url_of(user(), "graph"), entity=nora.pk, depth=1)
    assert "Nora Person Also called sister Home Bath" in page
    assert re.search(r"Nora → lives in → Bath Holds now 0\.\d\d \S+ My sister Nora lives in Bath.", page)
    assert re.search("Nora ⋯ Maud Inferred .* Both are linked to: Bath", page)
    assert "→ Leeds" not in page


def test_links_that_have_ended_are_shown_when_asked_for(staff, tell):
    tell(*FAMILY)
    assert "→ York" not in read(staff, url_of(user(), "graph"))
    assert "lives in → York Ended" in read(staff, url_of(user(), "graph"), ended="on")


def test_the_graph_never_shows_another_users_entity(staff, tell):
    tell("I live in York.")
    tell("My sister Nora lives in Bath.", user="bob")
    for entity in (Entity.objects.get(name="Nora").pk, "nonsense"):
        page = read(staff, url_of(user(), "graph"), entity=entity, depth=9)
        assert ("No card tells of that entity" in page, "York" in page, "Nora" in page) == (True, True, False)


@pytest.mark.parametrize(
    ("tab", "words"), [("change", "No profile yet"), ("timeline", "Nothing has happened"), ("graph", "No graph yet")]
)
def test_an_empty_tab_says_so(staff, workspace, tab, words):
    assert words in read(staff, url_of(EndUser.objects.create(workspace=workspace, external_id="new"), tab))


def test_in_any_graph_the_nodes_are_inside_the_picture_and_apart():
    chance = random.Random(5)
    for size in range(1, 60):
        pairs = [tuple(chance.sample([node, chance.randrange(node)], 2)) for node in range(1, size)]
        pairs += [tuple(chance.sample(range(size), 2)) for _ in range(size // 3)]
        layout = graph.Layout(0, pairs)
        assert set(layout.spots) == set(range(size))
        for spot in layout.spots.values():
            assert spot.x + graph.NODE_WIDTH < layout.width
            assert graph.NODE_HEIGHT / 2 < spot.y < layout.height - graph.NODE_HEIGHT / 2
        for one, other in combinations(layout.spots.values(), 2):
            assert one.x != other.x or abs(one.y - other.y) > graph.NODE_HEIGHT


def test_a_label_is_cut_by_its_width():
    assert [graph.fitted(text, 6) for text in ("Lisbon", "Alcântara", "杭州西湖")] == ["Lisbon", "Alcân…", "杭州…"]
