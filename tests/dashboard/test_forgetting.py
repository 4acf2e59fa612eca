import json
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.utils import timezone

from dashboard.display import url_of
from dashboard.forgetting import views
from dashboard.forgetting.outlook import HOLDS
from dashboard.forgetting.views import PRESET_LABELS
from layers.core.models import Forgotten, Memory, Revision
from layers.core.policy import Forgetting, Policy, policy_of
from layers.core.policy_drafts import draft_of, publish_changes
from layers.working.models import Message
from services.forgetting.retention import PRESETS, holds
from tests.dashboard.memories import card, send
from tests.dashboard.pages import listed, read
from tests.dashboard.tuning import EDIT, live, opened
from tests.support.ageing import let_pass, sweep

NEXT = "/console/forgetting/"
FORGOTTEN, RESTORE, DRY_RUN = f"{NEXT}forgotten/", f"{NEXT}restore/", f"{NEXT}dry-run/"
PASSING = [
    "Look at <b>that</b> drizzle outside.",
    "The queue at the bakery went round the corner.",
    "A heron was standing in the canal.",
]


@pytest.fixture
def passing(tell):
    """Three episodes that will fade, beside a card and the episode that it rests on."""
    return tell(*PASSING, "I am allergic to peanuts.", user="<i>ada</i>")[:3]


def day(ahead):
    return timezone.localdate(timezone.now() + timedelta(days=ahead)).isoformat()


def test_every_hold_and_preset_has_words():
    assert HOLDS.keys() == holds(Forgetting()).keys()
    assert PRESET_LABELS.keys() == PRESETS.keys()


def test_the_page_says_what_goes_next_and_the_sweep_takes_just_that(staff, workspace, passing, other, monkeypatch):
    let_pass(70)
    page = read(staff, NEXT)
    assert f"Nothing goes before {day(20)}" in page
    assert "Within 90 days, 3 go" in page
    assert PASSING[0] in page and "<i>ada</i>" in page and "peanuts" not in page
    assert "Nothing goes within 7 days" in read(staff, NEXT, days=7)
    assert "Nothing goes within" in read(staff, NEXT, user="bob", days="soon", memory="x", p="y")
    waiting = read(staff, url_of(passing[0]))
    assert f"it is forgotten from {day(20)}" in waiting and "until it has been idle for 90 days" in waiting
    assert "never forgets a memory of its kind" in read(staff, url_of(card("peanuts")))

    context = staff.get(NEXT, {"memory": passing[1].pk}).context
    curve, line, today, end = json.loads(context["chart"].figure)["data"]
    assert context["focus"].memory == passing[1]
    assert curve["y"] == sorted(curve["y"], reverse=True) and set(line["y"]) == {0.4}
    assert today["y"] == [pytest.approx(0.4 * passing[1].importance + 0.3 / 32, abs=1e-3)]
    assert (today["x"][0][:10], end["x"][0][:10]) == (day(0), day(20))
    assert "bakery" not in read(staff, NEXT, memory=passing[1].pk, workspace=other.pk)

    let_pass(21)
    assert "3 memories go at the next sweep" in read(staff, NEXT, workspace=workspace.pk)
    with monkeypatch.context() as patched:
        patched.setattr(views, "MOST_WEIGHED", 1)
        page = read(staff, NEXT)
        assert "Only the 1 oldest" in page and "1 memory goes at the next sweep" in page
    sweep()
    assert {one.memory for one in Forgotten.objects.all()} == set(passing)
    assert "Nothing goes within 90 days" in read(staff, NEXT)


def test_what_was_forgotten_is_shown_as_such_and_can_be_restored(staff, workspace, passing, other, ask):
    assert "Nothing is forgotten" in read(staff, FORGOTTEN)
    sweep(after_days=91)
    assert "and is not purged" in read(staff, url_of(passing[0]))
    publish_changes(workspace=workspace, changes={"forgetting": {"purge_line": 1}}, reason="", actor="test")
    send(staff, card("peanuts"), "archive")
    page = read(staff, FORGOTTEN)
    assert PASSING[0] in page and day(365) in page and "peanuts" not in page
    assert set(listed(staff, "memories", state="forgotten")) == set(passing)
    assert f"Otherwise it is purged from {day(365)}" in read(staff, url_of(passing[0]))
    assert "Forgotten" not in read(staff, url_of(card("peanuts")))
    overview = read(staff, "/console/")
    assert "Forgotten 3 Came back by being used 0" in overview and PASSING[0] in overview
    assert "Forgotten 0 Came back" in read(staff, "/console/", until=day(-1))
    turn = ask("Which programming language should I learn?", user="<i>ada</i>").trace
    assert "too little to bring it back" in read(staff, url_of(turn))

    def restore(into=workspace, **chosen):
        return staff.post(f"{RESTORE}?workspace={into.pk}", chosen, follow=True).text

    ids = [memory.pk for memory in passing]
    assert "3 were no longer among" in restore(other, ticked=ids)
    assert "Tick the memories" in restore() and "Tick the memories" in restore(ticked="nonsense")
    assert "1 memory is restored" in restore(only=ids[0], ticked=ids)
    told = restore(ticked=[*ids, card("peanuts").pk])
    assert "2 memories are restored" in told and "2 were no longer among" in told
    assert set(Memory.objects.filter(pk__in=ids).values_list("state", flat=True)) == {"active"}
    assert card("peanuts").state == "archived"


def test_a_dry_run_changes_nothing_and_foretells_the_sweep(staff, workspace, passing, ask, monkeypatch):
    ask("What am I allergic to?", user="<i>ada</i>")
    let_pass(20)
    tried, revisions = {"preset": "news", "days": 0, "message_days": 10, "trace_days": 10}, Revision.objects.count()
    assert "These are the live settings" in read(staff, DRY_RUN)
    assert "3 memories would be spared" in read(staff, DRY_RUN, enabled="false", days=90)
    page = read(staff, DRY_RUN, **tried)
    assert "3 more memories would be forgotten" in page and PASSING[0] in page
    assert "Messages emptied 0 4 +4 Turns deleted 0 1 +1" in page
    bad = {"line": "2", "use": "nan", "attribute_half_lives": "address", "preset": "none"}
    assert set(staff.get(DRY_RUN, bad).context["form"].errors) == set(bad)
    assert "less than or equal to 36500" in read(staff, DRY_RUN, attribute_half_lives="address = 99999")
    with monkeypatch.context() as patched:
        patched.setattr(views, "MOST_COUNTED", 2)
        page = read(staff, DRY_RUN, **tried)
        assert "from a sample of one in 3" in page and "Messages emptied 0 2+ ?" in page
    assert (Revision.objects.count(), live(workspace), draft_of(workspace)) == (revisions, Policy(), None)

    def adopt(how, **fields):
        return staff.post(f"{NEXT}{how}/?{urlencode(tried)}", fields, follow=True).text

    adopt("draft")
    assert (draft_of(workspace).forgetting.time, live(workspace)) == (0.6, Policy())
    version = workspace.policy_version
    assert "Give a reason" in adopt("publish", live_version=version)
    assert "changed meanwhile" in adopt("publish", live_version=version - 1, reason="Fresher")
    assert live(workspace) == Policy()
    assert "is in force" in adopt("publish", live_version=version, reason="Fresher")

    sweep()
    assert Forgotten.objects.count() == 3
    assert "Its words passed their retention period" in read(staff, url_of(card("peanuts")))
    assert "keeps a message's words for a limited time" in read(staff, url_of(Message.objects.first()))
    let_pass(3)
    assert "Forgotten memories purged 0 3 +3" in read(staff, DRY_RUN, grace_days=2, purge_line=1)


def test_attributes_can_be_given_a_half_life_and_lose_it_in_the_policy_editor(staff, workspace):
    name = "forgetting.attribute_half_lives"
    assert name in staff.post(EDIT, opened(staff) | {name: "address = 99999"}).context["form"].errors
    staff.post(EDIT, opened(staff) | {name: "node.js version = 60\r\naddress=180"})
    assert draft_of(workspace).forgetting.attribute_half_lives == {"node.js version": 60, "address": 180}
    assert "price sensitivity = 30 → address = 180 node.js version = 60" in read(staff, "/console/tuning/")

    changes = {"forgetting": {"attribute_half_lives": {}}}
    version = publish_changes(workspace=workspace, changes=changes, reason="", actor="test")
    assert policy_of(workspace).forgetting.attribute_half_lives == {}
    assert "price sensitivity = 30 → —" in read(staff, url_of(version))
