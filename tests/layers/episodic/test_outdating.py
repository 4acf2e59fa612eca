from datetime import UTC, datetime
from itertools import count

import pytest

from layers.core.models import Memory
from tests.support.policies import set_policy

pytestmark = pytest.mark.smoke

PACKED, ARRIVED = '{"state": "packed"}', '{"state": "handed over"}'


@pytest.fixture
def look_up(tell):
    """One exchange in a conversation of its own: a question, calls with their results, and a reply."""
    numbers = count()

    def look_up(*results, reply="I have checked.", day=None, **options):
        number = next(numbers)
        at = {"at": datetime(2025, 3, day or number + 1, tzinfo=UTC)}
        calls = [
            {"id": f"{number}-{place}", "function": {"name": "track", "arguments": arguments}}
            for place, (arguments, _) in enumerate(results)
        ]
        answers = [
            {"role": "tool", "name": "track", "tool_call_id": call["id"], "text": text, **at}
            for call, (_, text) in zip(calls, results, strict=True)
        ]
        asked, calling = {"text": "Any news of the parcel?", **at}, {"role": "assistant", "tool_calls": calls, **at}
        tell(asked, calling, *answers, {"role": "assistant", "text": reply, **at}, conversation=str(number), **options)

    return look_up


def outdated():
    return {one.text.rpartition(" → ")[2] for one in Memory.objects.filter(outdated=True)}


@pytest.mark.parametrize("options", [{}, {"sensitivity": "high"}])
def test_a_later_result_outdates_the_earlier_and_the_reply_that_told_it(look_up, ask, options):
    look_up(('{"parcel": "P-71", "full": true}', PACKED), reply="Parcel P-71 is packed.", **options)
    look_up(('{"full":true,"parcel":"P-71"}', ARRIVED), reply="Parcel P-71 was handed over.", **options)
    assert outdated() == {PACKED, "Parcel P-71 is packed."}
    context = ask("What is the state of parcel P-71?").context
    assert "handed over" in context and "packed" not in context


def test_a_result_that_arrives_late_is_the_outdated_one(look_up):
    look_up(('{"parcel": "P-71"}', ARRIVED), day=9)
    look_up(('{"parcel": "P-71"}', PACKED), reply="It is packed.", day=2)
    assert outdated() == {PACKED, "It is packed."}


@pytest.mark.parametrize(
    ("arguments", "result", "options"),
    [
        ('{"parcel": "P-72"}', ARRIVED, {}),
        ('{"parcel": "P-71", "leg": 2}', ARRIVED, {}),
        ('{"parcel": "P-71"}', PACKED, {}),
        ('{"parcel": "P-71"}', '{"error": "the depot timed out"}', {}),
        ('{"parcel": "P-71"}', ARRIVED, {"user": "bob"}),
    ],
)
def test_another_call_or_user_or_an_error_or_the_same_result_outdates_nothing(look_up, arguments, result, options):
    look_up(('{"parcel": "P-71"}', PACKED))
    look_up((arguments, result), **options)
    assert outdated() == set()


def test_agents_that_are_kept_apart_do_not_outdate_each_other(workspace, look_up):
    set_policy(workspace, {"agents_share_memories": False})
    look_up(('{"parcel": "P-71"}', PACKED), agent_id="shop")
    look_up(('{"parcel": "P-71"}', ARRIVED), agent_id="depot")
    assert outdated() == set()


def test_a_reply_stays_while_one_of_its_results_does(look_up):
    look_up(('{"parcel": "P-71"}', PACKED), ('{"parcel": "P-72"}', '{"state": "lost"}'), reply="One is lost.")
    look_up(('{"parcel": "P-71"}', ARRIVED))
    assert outdated() == {PACKED}


def result_of(tool, text, day):
    at = {"at": datetime(2025, 3, day, tzinfo=UTC)}
    call = {"role": "assistant", "tool_calls": [{"id": tool, "function": {"name": tool, "arguments": "{}"}}], **at}
    return call, {"role": "tool", "tool_call_id": tool, "text": text, **at}


BOOKED = '{"ticket_id": "TK-4410", "fare": 38, "status": "waitlisted"}'


@pytest.mark.parametrize("days", [(1, 2), (2, 1)])
def test_another_call_that_gives_a_thing_a_new_status_marks_the_old_result(tell, ask, days):
    results = {1: ("buy_ticket", BOOKED), 2: ("my_trips", '{"trips": [{"id": "TK-4410", "status": "confirmed"}]}')}
    for day in days:
        tell(*result_of(*results[day], day), conversation=str(day))
    assert outdated() == {BOOKED}
    loaded = {one.record.text: one.record.outdated for one in ask("What was the fare of ticket TK-4410?").memories}
    assert loaded[f"buy_ticket({{}}) → {BOOKED}"] is True


@pytest.mark.parametrize(
    ("tool", "later"),
    [
        ("get_ticket", '{"ticket_id": "TK-4410", "status": "Waitlisted"}'),
        ("get_ticket", '{"ticket_id": "TK-4411", "after": "TK-4410", "status": "confirmed"}'),
        ("get_invoice", '{"ticket_id": "TK-4410", "status": "paid"}'),
        ("email_ticket", '{"ticket_id": "TK-4410", "status": "ok"}'),
    ],
)
def test_the_same_status_or_that_of_something_else_outdates_nothing(tell, tool, later):
    tell(*result_of("buy_ticket", BOOKED, 1), *result_of(tool, later, 2))
    assert outdated() == set()
