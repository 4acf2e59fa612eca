import random
from datetime import UTC, datetime

import pytest

from layers.core.models import ReviewItem
from layers.core.workspaces import ensure_end_user
from layers.semantic import declared_attributes


@pytest.fixture
def ada(workspace):
    return ensure_end_user(workspace=workspace, user_id="ada")


@pytest.fixture
def declare(workspace):
    return lambda key, many=False: declared_attributes.declare(workspace=workspace, key=key, many=many, actor="test")


@pytest.fixture
def write(ada):
    return lambda attribute, value, **fields: declared_attributes.write_value(
        end_user=ada, attribute=attribute, value=value, actor="test", **fields
    )


@pytest.fixture
def read(ada):
    return lambda one: [card.value for card in declared_attributes.values_of(end_user=ada, attributes=[one])[one.key]]


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("shoe_size", "shoe size"),
        ("jobTitle", "occupation"),
        ("FAVORITE_COLOR", "favourite colour"),
        ("current_plan", "plan"),
        ("previous_employer", "previous employer"),
        ("boss", "manager"),
        ("生日", "birthday"),
    ],
)
def test_a_key_is_stored_under_the_name_that_speech_would_fill(key, name):
    assert declared_attributes.name_of(key) == declared_attributes.name_of(name) == name


@pytest.mark.parametrize(
    ("key", "said", "value"),
    [("shoe_size", "My shoe size is 42.", "42"), ("plan", "My plan is Pro.", "pro"), ("鞋码", "我的鞋码是42。", "42")],
)
def test_an_app_confirms_what_the_user_said(tell, declare, write, key, said, value):
    attribute = declare(key)
    tell(said)
    card = write(attribute, value)
    assert (card.memory.text, card.confirmed, card.evidence.count()) == (said, True, 2)


def test_the_user_contradicting_the_app_opens_a_conflict_which_its_next_write_settles(tell, declare, write, read):
    write(size := declare("shoe_size"), "42")
    tell("My shoe size is 44.")
    assert (read(size), ReviewItem.objects.get(kind="conflict").state) == (["44", "42"], "open")
    write(size, "44")
    assert (read(size), ReviewItem.objects.get(kind="conflict").state) == (["44"], "moot")


@pytest.mark.parametrize("seed", range(8))
def test_the_latest_value_wins_in_whatever_order_they_arrive(declare, write, read, seed):
    chance, plan = random.Random(seed), declare("plan")
    events = [(datetime(2025, 1, day, tzinfo=UTC), chance.choice(["free", "pro", "team"])) for day in range(1, 7)]
    arrivals = chance.sample(events, len(events))
    for count, (at, value) in enumerate(arrivals, start=1):
        write(plan, value, at=at)
        assert read(plan) == [max(arrivals[:count])[1]], arrivals[:count]


def test_a_value_is_not_read_for_an_end_of_its_own(declare, write, read):
    status = declare("status")
    assert write(status, "trial until Friday").memory.valid_until is None
    write(status, "paying")
    assert read(status) == ["paying"]


@pytest.mark.parametrize(("first", "second"), [("1.5", "15"), ("-5", "5"), ("$5", "€5"), ("very high", "high")])
def test_a_near_value_is_never_counted_as_the_one_before(declare, write, read, first, second):
    card = write(balance := declare("balance"), first)
    write(balance, second)
    assert (read(balance), card.evidence.count()) == ([second], 1)


def test_a_removed_value_stays_in_the_history_and_can_come_back(ada, declare, write, read):
    card = write(allergy := declare("allergy", many=True), "peanuts")
    declared_attributes.remove_value(end_user=ada, attribute=allergy, value="Peanuts", actor="test")
    card.memory.refresh_from_db()
    assert (read(allergy), card.memory.state, card.memory.kind) == ([], "superseded", "constraint")
    write(allergy, "peanuts")
    assert read(allergy) == ["peanuts"]
