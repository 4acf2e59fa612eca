import json

from dashboard.display import url_of
from layers.core.models import AuditEntry, EndUser, Memory
from layers.semantic import editing
from layers.semantic.knowledge import Rule, write_knowledge
from tests.dashboard.pages import read
from tests.support.tables import tables_holding


def test_a_deletion_is_shown_first_and_then_carried_out(staff, tell):
    tell("I love quinces. I work at Acme.", {"role": "assistant", "text": "Quinces are lovely."})
    card = Memory.objects.get(layer="semantic", text__contains="quinces")
    url, held = url_of(card, "delete"), tables_holding("quinces")
    assert url in staff.get(url_of(card)).text

    assert "Quinces are lovely." in read(staff, url)
    assert tables_holding("quinces") == held and not deletions()

    assert "The memory is deleted." in staff.post(url, follow=True).text
    assert tables_holding("quinces") == [] and "Acme" in Memory.objects.get(layer="semantic").text
    assert deletions().count() == 1 and staff.post(url).status_code == 404


def test_a_reviewer_can_tick_further_texts_that_state_it(staff, tell):
    tell("I live in Cork.")
    *_, hinting, _ = tell(
        "Any plans?",
        {"role": "assistant", "text": "Cork must be wet today. Take a book."},
        {"role": "assistant", "text": "Cork has a fine market."},
        conversation="2",
    )
    (card,) = Memory.objects.filter(layer="semantic")
    url = url_of(card, "delete")
    assert f'name="also" value="{hinting.pk}"' in staff.get(url).text
    assert staff.post(url, {"also": "no id"}).status_code == 400

    staff.post(url, {"also": [hinting.pk]})
    assert tables_holding("wet today") == []
    assert {"Take a book.", "Cork has a fine market."} <= set(Memory.objects.values_list("text", flat=True))


def test_a_memorys_page_says_what_is_withheld_of_it_and_why(staff, tell):
    (episode,) = tell("I love quinces. I work at Acme.")
    card = Memory.objects.get(layer="semantic", text__contains="quinces")
    editing.archive(memory=card, actor="rita")
    page = staff.get(url_of(episode))
    assert "Partly withheld" in page.text and page.context["withheld_for"] == [card]
    assert "<del>" in page.context["served_difference"]


def deletions():
    return AuditEntry.objects.filter(action="memory.delete")


def test_a_cut_at_the_end_of_a_long_message_is_shown(staff, tell):
    tell("I love quinces.", {"role": "system", "text": "Be brief. " * 600 + "I love quinces."})
    page = staff.get(url_of(Memory.objects.get(layer="semantic"), "delete"))
    assert "<del>" in page.context["cuts"][-1][1] and len(page.context["cuts"][-1][1]) < 1000


def test_the_workspaces_own_memory_can_be_deleted_and_a_skill_cannot(staff, workspace, candidate):
    rule = write_knowledge(workspace=workspace, content=Rule(action="Never mention Zorblax."), actor="test")
    assert staff.post(f"/console/memories/{rule.pk}/delete/", follow=True).status_code == 200
    assert tables_holding("zorblax") == []
    assert staff.post(url_of(candidate.memory, "delete")).url == url_of(candidate)


def test_a_user_is_erased_only_once_their_id_is_typed(staff, tell):
    (episode,) = tell("My dog is called Zorblax.", user="leaver 5521")
    url = url_of(episode.end_user, "erase")
    assert url in staff.get(url_of(episode.end_user)).text and "Messages 1" in read(staff, url)
    for typed in ["", "Leaver 5521", "leaver"]:
        assert "nothing was erased" in staff.post(url, {"typed": typed}).text
    assert EndUser.objects.exists()

    assert "The user is erased." in staff.post(url, {"typed": "leaver 5521 "}, follow=True).text
    assert tables_holding("zorblax") == tables_holding("leaver 5521") == []


def test_a_user_is_exported_from_their_page(staff, tell):
    (episode,) = tell("I keep bees.")
    url = url_of(episode.end_user, "export")
    assert url in staff.get(url_of(episode.end_user)).text and staff.get(url).status_code == 405
    reply = staff.post(url)
    assert reply["Content-Disposition"].startswith("attachment")
    assert json.loads(reply.getvalue().splitlines()[-1])["counts"]["message"] == 1
