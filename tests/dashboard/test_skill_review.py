from dashboard.skills.evidence import lay_along, reach_of
from layers.core.models import ReviewItem
from layers.core.policy import SkillSettings
from layers.procedural import release
from layers.procedural.models import Run, Skill
from layers.procedural.skills import edit_skill, write_skill
from tests.dashboard.inbox import LIST, form_at, items_in, press_undo, url_of
from tests.dashboard.pages import read, words
from tests.dashboard.skills import as_typed, try_out
from tests.support.runs import BY_HAND, REFUND, shop_step

WON, LOST = ["success"] * 10, ["failure"] * 10


def page_of(skill, kind="skill"):
    return url_of(ReviewItem.objects.get(memory=skill.pk, kind=kind))


def standing(skill):
    skill.refresh_from_db()
    return skill.state, skill.canary_percent


def test_a_candidates_page_has_what_a_reviewer_needs(staff, run):
    run(["get_order", "check_policy", "refund_payment!"], outcome="failure")
    run(["get_order", "think", "get_customer", "check_policy", "refund_payment"])
    run(times=3)
    run(["send_voucher"], outcome="failure")
    run(["get_weather"], task="Will it rain in Leeds tomorrow?")
    assert "4 of 5 succeeded get_order → check_policy → refund_payment" in read(staff, LIST)
    page = read(staff, page_of(Skill.objects.get()))
    for expected in (
        "Promising, but not proven 4 of 5 runs on this path succeeded, for 5 different users.",
        "It would have matched 6 of 7 recent tasks. 1 of them took another path.",
        "refund_payment From step 1 payment_id",
        "Cautions refund_payment can fail",
        "+ get_customer",
        "✕ Error Error: payment pay-1001x is still pending",
        "Another path send_voucher",
    ):
        assert expected in page
    assert "think" not in page and "Leeds" not in page


def test_calls_are_laid_along_the_steps():
    tools = ["get_order", "get_order", "think", "check_policy!", "check_policy", "send_mail"]
    cells = lay_along([shop_step(tool, 1) for tool in tools], tuple(REFUND), ["think"])
    assert [[(call.tool, call.is_step, call.times) for call in cell.calls] for cell in cells] == [
        [("get_order", True, 2)],
        [("check_policy", False, 1), ("check_policy", True, 1)],
        [("send_mail", False, 1)],
    ]
    assert [cell.is_missing for cell in cells] == [False, False, True]


def test_the_tasks_that_it_would_match_are_those_that_recall_loads_it_for(candidate, run, ask):
    run(["get_order", "track_parcel"], task="Has parcel {order} left the depot?", times=3)
    run([], task="What a lovely morning it is.")
    matched = {hit.run.task for hit in reach_of(candidate, SkillSettings()).hits}
    release.approve(skill=candidate, canary_percent=100, actor="test")
    assert matched == {one.task for one in Run.objects.all() if candidate.pk in ask(one.task).trace.loaded} != set()


def test_approving_and_rejecting_can_be_undone(staff, candidate):
    approved = form_at(staff, page_of(candidate))("approve", canary_percent=25, reason="Sound")
    assert standing(candidate) == ("canary", 25)
    assert candidate.transitions.values_list("actor", "reason").last() == ("user:sam", "Sound")
    press_undo(staff, approved)
    assert standing(candidate) == ("candidate", 0)
    rejected = form_at(staff, LIST)("reject", reason="Too rash")
    assert "Too rash" in read(staff, page_of(candidate)) and standing(candidate) == ("rejected", 0)
    press_undo(staff, rejected)
    assert standing(candidate) == ("candidate", 0)


def test_an_approval_is_not_undone_once_the_skill_has_moved_on(staff, candidate):
    approved = form_at(staff, page_of(candidate))("approve", canary_percent=25)
    release.promote(skill=candidate, actor="test")
    refused = words(press_undo(staff, approved).text)
    assert "can no longer be undone" in refused and "Undo the decision" not in refused
    assert standing(candidate) == ("active", 100)


def test_nothing_is_approved_in_bulk_or_without_a_proper_share(staff, candidate):
    assert "not open for this item" in form_at(staff, LIST)("approve", canary_percent=100).text
    for share in ("", "0", "101", "ten"):
        response = form_at(staff, page_of(candidate))("approve", canary_percent=share)
        assert response.status_code == 400 and "data-starts-open" in response.text
    assert standing(candidate) == ("candidate", 0)


def test_an_edit_of_words_that_have_since_changed_is_kept_but_not_applied(staff, candidate):
    send = form_at(staff, page_of(candidate))
    typed = as_typed(candidate.content, "amend-", name="Give a refund", canary_percent=5)
    edit_skill(skill=candidate, content=candidate.content.changed({"cautions": ["Ask why."]}), actor="test")
    refused = send("amend", **typed)
    assert "has changed since you opened it" in refused.text and 'value="Give a refund"' in refused.text
    assert standing(candidate) == ("candidate", 0)
    staff.post(page_of(candidate), {"action": "amend", "items": items_in(refused.text), **typed})
    assert (standing(candidate), candidate.name) == (("canary", 5), "Give a refund")


def test_a_next_version_shows_its_changes_and_waits_for_the_canary(staff, workspace):
    first = write_skill(workspace=workspace, content=BY_HAND, actor="test")
    release.approve(skill=first, canary_percent=10, actor="test")
    second = write_skill(workspace=workspace, content=BY_HAND.changed({"name": "Reset a PIN"}), after=first, actor="t")
    page = staff.get(page_of(second)).text
    assert "<del>password</del><ins>PIN</ins>" in page and "No evidence yet" in page
    typed = as_typed(second.content, "amend-", name="Lost", canary_percent=5)
    assert "Promote it or roll it back first" in form_at(staff, page_of(second))("amend", **typed).text
    assert (standing(second), second.name) == (("candidate", 0), "Reset a PIN")


def test_a_withdrawn_canary_says_so_with_the_figures(staff, candidate, ask, run):
    try_out(candidate, ask, run, given=LOST, withheld=WON)
    page = read(staff, page_of(candidate))
    assert "Withdrawn automatically: as a canary it did clearly worse 0% of runs succeeded with it, and 100%" in page
    assert "Canary 10 0 10 0% 0% – 28% Control 10 10 10 100%" in page


def test_a_clearly_better_canary_is_kept_and_later_promoted(staff, candidate, ask, run):
    try_out(candidate, ask, run, given=WON, withheld=LOST)
    assert "Clearly better than the control" in read(staff, page_of(candidate, "promotion"))
    kept = form_at(staff, page_of(candidate, "promotion"))("keep").text
    assert standing(candidate) == ("canary", 50)
    assert "Nothing needs a person" in kept and 'value="undo"' not in kept
    try_out(candidate, ask, run, given=["success"], withheld=[])
    form_at(staff, page_of(candidate, "promotion"))("promote")
    assert standing(candidate) == ("active", 100)
