"""The last day of a card is the same date as on its speaker's own calendar."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.core.workspaces import ensure_end_user
from layers.semantic.direct_cards import write_card
from layers.semantic.models import Card
from layers.semantic.time_zones import OFFSETS, likely_offset, offset_of
from services.recall import block, traces
from services.recall.records import current_records
from services.recall.traces import inspect

HOURS = [-12, -11, -10, -3.5, 0, 5.75, 12, 12.75, 13, 14]
AWAY = "I am staying in Lyon until Friday."
MONDAY = date(2024, 5, 6)
FRIDAY = MONDAY + timedelta(days=4)


def on(day, hours, hour=9):
    return datetime.combine(day, time(hour), timezone(timedelta(hours=hours)))


def last_days():
    """Of every card, as the prompt block and as the console give it."""
    cards = list(Card.objects.order_by("pk"))
    records = current_records(cards[0].memory.workspace_id, [card.pk for card in cards])
    assert all(f"until {card.last_day}" in block.item(records[card.pk]) for card in cards)
    return [card.last_day for card in cards]


@pytest.fixture
def write(workspace):
    return lambda text, user="ada", **fields: write_card(
        end_user=ensure_end_user(workspace=workspace, user_id=user), text=text, actor="test", **fields
    )


def test_a_stated_end_at_every_offset_also_for_cards_that_were_stored_without_one(tell, write):
    for hours in HOURS:
        tell({"text": AWAY, "at": on(MONDAY, hours)}, user=f"told {hours}")
        write(AWAY, user=f"written {hours}", at=on(MONDAY, hours))
    assert last_days() == [FRIDAY] * 2 * len(HOURS)
    assert all(offset_of(card) == card.utc_offset for card in Card.objects.all())
    Card.objects.update(utc_offset=timedelta())
    import_module("layers.semantic.migrations.0006_card_offset").fill_in(apps, connection.schema_editor())
    assert last_days() == [FRIDAY] * 2 * len(HOURS)


def test_an_end_that_an_app_gives_is_read_by_its_own_clock(write):
    for hours in HOURS:
        for hour, day in ((0, FRIDAY + timedelta(days=1)), (1, FRIDAY), (23, FRIDAY)):
            write("I have a guest pass.", user=f"{hours} {hour}", at=on(MONDAY, 0), valid_until=on(day, hours, hour))
    assert set(last_days()) == {FRIDAY}


def test_a_replaced_card_held_until_the_day_of_the_change(tell):
    tell({"text": "I live in Oslo.", "at": on(MONDAY, 13)}, {"text": "I have moved to Bergen.", "at": on(FRIDAY, 13)})
    assert Card.objects.exclude(ending="").get().last_day == FRIDAY


def test_a_turn_that_was_given_the_wrong_day_still_shows_what_it_was_given(write, ask):
    last = datetime.now(UTC).date() + timedelta(days=9)
    write("I have a guest pass.", valid_until=on(last + timedelta(days=1), 13, 0))
    recalled = ask("Do I have a guest pass?")
    assert f"until {last}" in recalled.context and inspect(recalled.trace).exact
    then = block.render_first_release(one.record for one in recalled.memories).replace(
        str(last), str(last - timedelta(days=1))
    )
    recalled.trace.block_checksum = traces.checksum(then)
    del recalled.trace.budget["brief"]  # as the first release stored it
    assert inspect(recalled.trace).context == then


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(OFFSETS), st.times(), st.integers(1, 400))
def test_the_offset_is_recovered_from_any_end_at_midnight(offset, clock, days):
    said_at = datetime.combine(MONDAY, clock, timezone(offset))
    end = datetime.combine(MONDAY + timedelta(days=days), time.min, timezone(offset))
    assert likely_offset(said_at.astimezone(UTC), MONDAY, end.astimezone(UTC), UTC) == offset
