import random

import pytest
from django.core.exceptions import ValidationError

from dashboard.display import url_of
from dashboard.knowledge.forms import ConditionField
from layers.core.audit import CHANGES
from layers.core.models import AuditEntry, Memory
from layers.semantic.models import Attribute
from tests.dashboard.memories import card, send
from tests.dashboard.pages import read

HOME = "/console/knowledge/"
RULE = {"action": "Offer free returns.", "when": "", "condition": "plan = gold, platinum", "priority": 5}


def write(client, kind, **fields):
    return client.post(f"{HOME}new/{kind}/", fields, follow=True)


def test_a_rule_written_here_loads_for_any_user_whose_facts_match(staff, workspace, ask):
    write(staff, "rule", **RULE)
    rule = card("returns")
    loaded = [ask("When do you open?", facts={"plan": [plan]}).trace.loaded for plan in ("gold", "basic")]
    assert loaded == [[rule.pk], []]
    assert rule.revisions.get().actor == "user:sam"


def test_rules_are_listed_by_priority_and_searched(staff, workspace):
    for priority in (9, -1, 10):
        write(staff, "rule", **RULE | {"action": f"Wait {priority} days.", "priority": priority})
    assert [one.details["priority"] for one in staff.get(HOME).context["page"]] == [10, 9, -1]
    assert [one.details["priority"] for one in staff.get(HOME, {"q": "WAIT 9"}).context["page"]] == [9]
    assert "Nothing matches" in read(staff, HOME, q="\0")


@pytest.mark.parametrize(
    ("kind", "fields", "text"),
    [
        (
            "case",
            {"problem": "It leaks", "solution": "Turn the encrypt"},
            "Problem: It leaks. Solution: Turn the encrypt.",
        ),
        ("expertise", {"person": "何嘉", "topic": "清关"}, "何嘉熟悉清关。"),
        ("note", {"text": "We <b>open</b> at nine."}, "We <b>open</b> at nine."),
    ],
)
def test_each_kind_is_listed_under_its_own_tab_and_has_a_page(staff, workspace, kind, fields, text):
    assert "Nothing here yet" in read(staff, HOME, kind=kind)
    write(staff, kind, pinned="on", **fields)
    assert f"{text} Pinned" in read(staff, HOME, kind=kind)
    assert text not in read(staff, HOME)
    assert text in read(staff, url_of(Memory.objects.get()))


def test_a_rule_is_edited_by_its_fields_and_not_from_a_stale_tab(staff, workspace):
    write(staff, "rule", **RULE)
    rule = card("returns")
    editor = staff.get(url_of(rule, "correct")).url
    assert "plan = gold, platinum" in read(staff, editor)
    staff.post(editor, RULE | {"condition": "plan = silver", "version": 1})
    stale = staff.post(editor, RULE | {"action": "Refuse.", "version": 1})
    assert ("nothing was saved" in stale.text, "Refuse." in stale.text) == (True, True)
    assert card("returns").card.details["condition"] == {"plan": ["silver"]}
    assert "<del>gold or platinum</del><ins>silver</ins>" in staff.get(url_of(rule)).text


def test_archiving_moves_a_rule_to_the_archive_and_returns_to_the_list(staff, workspace):
    write(staff, "rule", **RULE)
    assert send(staff, card("returns"), "archive", next=HOME).redirect_chain == [(HOME, 302)]
    assert "Offer free returns" not in read(staff, HOME)
    assert "Offer free returns. Archived" in read(staff, HOME, archived=1)


@pytest.mark.parametrize(
    ("kind", "fields", "at_fault"),
    [
        ("rule", RULE | {"condition": "plan gold"}, "condition"),
        ("rule", RULE | {"condition": "plan = a\nPLAN = b"}, "condition"),
        ("rule", RULE | {"priority": 10**9}, "priority"),
        ("case", {"problem": "p" * 1500, "solution": "s" * 1500}, "solution"),
        ("expertise", {"person": "Kim", "topic": "kim"}, "topic"),
    ],
)
def test_bad_knowledge_is_refused_at_its_field(staff, workspace, kind, fields, at_fault):
    assert list(write(staff, kind, **fields).context["form"].errors) == [at_fault]
    assert not Memory.objects.exists()


def test_knowledge_stays_in_its_workspace(staff, workspace, other, tell):
    staff.post(f"{HOME}new/rule/?workspace={other.pk}", RULE)
    assert "Offer free returns" not in read(staff, HOME, workspace=workspace.pk)
    (episode,) = tell("I keep bees.")
    for url in (f"{HOME}{episode.pk}/", f"{HOME}new/poem/", f"{HOME}?kind=poem", f"{HOME}attributes/{'9' * 30}/"):
        assert staff.get(url).status_code == 404


def test_an_attribute_is_declared_once_changed_and_removed(staff, workspace, other):
    staff.post(f"{HOME}attributes/new/", {"key": "shoe_size", "description": "UK sizes"})
    assert "shoe size UK sizes One value 0 current cards" in read(staff, f"{HOME}attributes/")
    assert "declared already" in staff.post(f"{HOME}attributes/new/", {"key": "shoeSize"}).text
    assert "no slash" in staff.post(f"{HOME}attributes/new/", {"key": "a/b"}).text
    url = f"{HOME}attributes/{Attribute.objects.get().pk}/"
    staff.post(url, {"key": "hat size", "many": "on"})
    assert list(Attribute.objects.values_list("key", "many")) == [("shoe size", True)]
    assert staff.get(f"{url}remove/").status_code == 405
    assert staff.post(f"{url}remove/?workspace={other.pk}").status_code == 404
    staff.post(f"{url}remove/?workspace={workspace.pk}")
    assert not Attribute.objects.exists()
    assert AuditEntry.objects.filter(CHANGES, actor="user:sam").count() == 3


def test_a_condition_is_typed_with_either_kind_of_punctuation():
    typed = ' plan = gold , "a, b"\r\n\r\n地区＝华东，华南、华北\r\nplan=silver'
    assert ConditionField().clean(typed) == {"plan": ["gold", "a, b", "silver"], "地区": ["华东", "华南", "华北"]}


@pytest.mark.parametrize(
    "line", ["plan", "plan =", "= gold", "a = b = c", 'a = "b', r'a = "\x"', "a = b,", " " * 9000 + "a"]
)
def test_a_line_that_is_no_fact_is_named(line):
    with pytest.raises(ValidationError, match="Line 2"):
        ConditionField().clean(f"plan = gold\n{line}")


def test_any_condition_comes_back_from_its_form_as_it_was():
    chance, field = random.Random(7), ConditionField()

    def word():
        return "".join(chance.choices('ab =＝,，、"\\\n\r\t金', k=chance.randrange(1, 6))).strip() or "x"

    for _ in range(300):
        condition = {word(): [word() for _ in range(chance.randrange(1, 4))] for _ in range(3)}
        assert field.clean(field.prepare_value(condition)) == condition
