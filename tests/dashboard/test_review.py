import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.review.actions import NOTE, SNOOZES, SUGGESTED, UNDO, WAKE
from dashboard.review.kinds import KINDS
from layers.core.models import Memory, ReviewItem, Usage
from layers.semantic.knowledge import Rule, write_knowledge
from layers.semantic.models import Attribute
from tests.dashboard.inbox import LIST, form_at, items_in, press_undo, url_of
from tests.dashboard.pages import read, words

LEEDS, YORK = "I live in Leeds.", "I live in York."


@pytest.fixture
def dispute(tell):
    def dispute(user="ada", said=(LEEDS, YORK), loads=0, **options):
        tell(*said, user=user, **options)
        item = ReviewItem.objects.latest("pk")
        if loads:
            Usage.objects.create(memory=item.memory, loads=loads, last_loaded_at=timezone.now())
        return item

    return dispute


def listed(client, **query):
    return [entry.item for entry, *_urls in client.get(LIST, query).context["rows"]]


def states():
    return list(ReviewItem.objects.order_by("pk").values_list("state", flat=True))


def test_an_empty_inbox_says_what_fills_it(staff, workspace):
    assert "Nothing needs a person An item appears here when" in read(staff, LIST)


def test_the_tabs_and_the_sidebar_count_this_workspaces_items(staff, dispute, other):
    dispute(), dispute("bo"), dispute("cy", said=(LEEDS, "I moved to York.")), dispute(workspace=other)
    assert "Waiting 2 Snoozed 0 Asking the user 0 Automatic 1 Closed 0" in read(staff, LIST)
    assert "Review 2 " in words(staff.get("/console/jobs/").text)


def test_the_most_consequential_come_first_and_grouping_keeps_a_users_together(staff, dispute):
    least = dispute("ada")
    middle, most = dispute("bo", loads=20), dispute("ada", ("I love olives.", "I hate olives."), loads=9000)
    assert listed(staff) == [most, middle, least]
    assert listed(staff, group="user") == [most, least, middle]
    assert "ada 2 I love olives." in read(staff, LIST, group="user")


def test_filters_are_in_the_url_and_follow_into_an_items_page(staff, dispute):
    ada, bo = dispute("ada"), dispute("bo", ("I love olives.", "I hate olives."))
    assert listed(staff, user=ada.end_user_id) == [ada]
    assert listed(staff, q="OLIVES") == listed(staff, q="bo") == [bo]
    assert listed(staff, kind="replacement") == []
    assert "Waiting: 1 of 1" in read(staff, url_of(bo), user=bo.end_user_id)


@pytest.mark.parametrize("query", [{"user": "x"}, {"user": "9" * 30}, {"show": "all"}, {"kind": "?"}, {"q": "\0"}])
def test_a_bad_filter_is_named_and_lists_nothing(staff, dispute, query):
    dispute()
    response = staff.get(LIST, query)
    assert (response.context["rows"], 'role="alert"' in response.text) == ([], True)


def test_a_longer_list_takes_no_more_queries(staff, dispute):
    def queries():
        staff.get(LIST)
        with CaptureQueriesContext(connection) as made:
            staff.get(LIST)
        return len(made)

    dispute()
    for_one = queries()
    dispute("bo"), dispute("cy", loads=2)
    assert queries() == for_one


def test_a_conflict_shows_both_statements_with_their_sources_dates_and_use(staff, dispute):
    item = dispute(said=(LEEDS, {"role": "assistant", "text": "A <b>fine</b> city."}, YORK), loads=4)
    page = read(staff, url_of(item))
    for part in (LEEDS, YORK, "A <b>fine</b> city.", str(item.memory.said_on), "Confidence 0.", "Loaded in 4 turns"):
        assert part in page


def test_deciding_moves_on_and_undo_comes_back(staff, dispute):
    first, second = dispute("ada"), dispute("bo")
    response = form_at(staff, url_of(first))("new", reason="I rang them")
    assert response.context["item"] == second
    assert "Kept the newer sam" in read(staff, url_of(first))
    assert "I rang them" in read(staff, url_of(first))
    assert (press_undo(staff, response).context["item"], states()) == (first, ["open", "open"])


def test_items_that_a_decision_makes_moot_are_passed_over_and_shown_as_closed(staff, dispute):
    dispute(said=(LEEDS, YORK, "I live in Bath."))
    assert "Nothing needs a person" in form_at(staff, url_of(listed(staff)[0]))("neither").text
    moot = ReviewItem.objects.filter(state="moot").first()
    assert read(staff, LIST, show="closed").count("Closed by newer evidence") == 2
    assert "Keep older" not in read(staff, url_of(moot))


@pytest.mark.parametrize(("action", "told"), [("old", "Kept the older"), ("ask", "Told the agent to ask")])
def test_the_second_of_two_reviewers_is_told_who_was_first(staff, superuser, dispute, action, told):
    item = dispute()
    late = form_at(staff, url_of(item))
    form_at(superuser, url_of(item))(action)
    assert f"root decided this first: “{told}”. Your choice was not applied." in late("new").text
    assert ReviewItem.objects.get().decision == action


def test_an_old_undo_button_does_not_take_back_a_colleagues_decision(staff, superuser, dispute):
    item = dispute()
    mine = form_at(staff, url_of(item))("new")
    form_at(superuser, url_of(item))("undo")
    form_at(superuser, url_of(item))("old")
    assert "root decided this first" in press_undo(staff, mine).text
    assert states() == ["decided"]


def test_a_reviewer_is_told_when_the_user_settled_it_first(staff, dispute, tell):
    late = form_at(staff, url_of(dispute()))
    tell(YORK, conversation="later")
    assert "closed this first" in late("old").text


def test_many_values_are_offered_only_where_they_make_sense(staff, dispute):
    assert "allow many" not in read(staff, url_of(dispute("bo", ("I love olives.", "I hate olives."))))
    item = dispute()
    form_at(staff, url_of(item))("many")
    assert Attribute.objects.get(key=item.memory.card.attribute).many
    assert "Kept both, and allowed many values" in read(staff, url_of(item))


def test_a_wording_that_is_refused_is_sent_back_with_the_reason_kept(staff, dispute):
    press = form_at(staff, url_of(dispute()))
    response = press("edit", text=" ", reason="I rang them")
    assert (response.status_code, states()) == (400, ["open"])
    assert "1 to 2,000 characters" in response.text
    assert "I rang them" in response.text
    press("edit", text="I live in Bath.")
    assert Memory.objects.get(layer="semantic", state="active").text == "I live in Bath."


def test_a_snoozed_item_has_its_own_tab_until_it_is_woken(staff, dispute):
    item = dispute()
    response = form_at(staff, url_of(item))("week")
    assert (listed(staff), listed(staff, show="snoozed")) == ([], [item])
    press_undo(staff, response)
    assert listed(staff) == [item]


def test_a_note_is_kept_and_a_colleagues_older_page_does_not_wipe_it(staff, superuser, dispute):
    item = dispute()
    older_page = form_at(superuser, url_of(item))
    form_at(staff, url_of(item))("note", note="Ask <i>sales</i>")
    older_page("new", **{"note": "", "initial-note": ""})
    assert "Ask <i>sales</i>" in read(staff, LIST, show="closed")


def test_a_bulk_decision_reports_what_it_skipped_and_is_undone_as_one(staff, dispute):
    dispute(said=(LEEDS, YORK, "I live in Bath.")), dispute("bo")
    response = form_at(staff, LIST)("new")
    assert "3 items are decided." in response.text
    assert "1 item was skipped. Newer evidence or another decision closed this first." in response.text
    assert "3 decisions are undone." in press_undo(staff, response).text
    assert states() == ["open"] * 4


def test_the_better_supported_statement_is_suggested_or_else_asking(staff, dispute, tell):
    tell(LEEDS, conversation="before")
    repeated, even = dispute("ada"), dispute("bo")
    form_at(staff, LIST)("suggested")
    assert dict(ReviewItem.objects.values_list("pk", "decision")) == {repeated.pk: "old", even.pk: "ask"}


def test_an_automatic_replacement_is_listed_and_can_be_reversed(staff, dispute):
    item = dispute(said=(LEEDS, "I moved to York."))
    assert (listed(staff), listed(staff, show="automatic")) == ([], [item])
    assert "Last item: Reversed." in form_at(staff, url_of(item))("old").text
    assert Memory.objects.get(layer="semantic", state="active").text == LEEDS


def test_a_replacement_that_was_overtaken_offers_no_choice(staff, dispute, tell):
    item = dispute(said=(LEEDS, "I moved to York."))
    tell("I moved to Bath.")
    assert "Changed again since" in read(staff, url_of(item))
    assert "not open for this item" in form_at(staff, url_of(item))("old").text


def test_a_list_acts_only_on_its_own_workspace_and_a_link_switches_to_another(staff, dispute, workspace, other):
    theirs = dispute(workspace=other)
    response = staff.get(url_of(theirs))
    assert response.context["workspace"] == other
    staff.post(f"{LIST}?workspace={workspace.pk}", {"action": "new", "items": items_in(response.text)})
    assert states() == ["open"]


@pytest.mark.parametrize(
    ("sent", "why"),
    [
        ({"items": []}, "Select at least one item."),
        ({"items": ["nonsense"]}, "The selection cannot be read."),
        ({"items": ["x"] * 51}, "Select at most 50 items."),
        ({"reason": "a" * 501}, "at most 500 characters"),
        ({"action": "burn"}, "burn is not one of the available choices"),
    ],
)
def test_a_bad_form_is_refused_in_words(staff, dispute, sent, why):
    dispute()
    response = staff.post(LIST, {"action": "new", "items": items_in(staff.get(LIST).text), **sent})
    assert (response.status_code, why in response.text, states()) == (400, True, ["open"])


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_kinds_choices_leave_the_inboxs_own_keys_and_actions_alone(kind):
    keys = [*"jklfcrsu?/", *(choice.key for choice in kind.choices)]
    names = [UNDO, WAKE, NOTE, SUGGESTED, *SNOOZES, *(choice.value for choice in kind.choices)]
    assert (len(set(keys)), len(set(names))) == (len(keys), len(names))


def test_clashing_rules_are_settled_without_a_user_to_ask_or_a_text_to_reword(staff, workspace):
    for days in (30, 14):
        rule = Rule(action=f"Refunds are accepted within {days} days.")
        write_knowledge(workspace=workspace, content=rule, actor="test")
    item = ReviewItem.objects.get()
    assert listed(staff) == [item]
    assert [choice.value for choice in KINDS[item.kind].offered(item)] == ["old", "new", "both", "neither"]

    form_at(staff, url_of(item))("new")
    assert Memory.objects.get(state="active").text == "Refunds are accepted within 14 days."
