"""A card matches a filter if any one time that it was said does."""

from datetime import UTC, datetime
from importlib import import_module

import pytest
from django.db import connection
from django.db.models import Q

from layers.core.models import EndUser
from layers.semantic.cards import fill_in
from layers.semantic.models import Evidence
from services.forgetting.erasing import clear_part
from tests.memoryhub.api.replies import ok

ORDER = "Always indent with tabs."
MARCH, JULY = datetime(2024, 3, 1, tzinfo=UTC), datetime(2024, 7, 1, tzinfo=UTC)
SAYINGS = [(MARCH, "coder", {"project": "site"}), (JULY, "tester", {"project": "app"})]


@pytest.fixture(params=["messages", "memories"])
def said_twice(request, tell, write):
    for at, agent_id, metadata in SAYINGS:
        if request.param == "messages":
            tell({"text": ORDER, "at": at}, conversation=agent_id, agent_id=agent_id, metadata=metadata)
        else:
            write(ORDER, at=at.isoformat(), agent_id=agent_id, metadata=metadata)
    assert len(set(Evidence.objects.values_list("card"))) == 1
    return Evidence.objects.first().card_id


@pytest.fixture
def matches(api):
    def matches(**filters):
        asked = {"user_id": "ada", "query": "How do I indent?", "layers": ["semantic"], "filters": filters}
        found, loaded = ok(api.send("search", asked))["results"], ok(api.send("recall", asked))["memories"]
        assert len(found) == len(loaded)
        return bool(found)

    return matches


def test_each_saying_finds_the_card_but_no_mix_of_two(said_twice, matches, cards):
    for at, agent_id, metadata in SAYINGS:
        assert matches(metadata=metadata) and matches(agent_id=agent_id)
        assert matches(metadata=metadata, agent_id=agent_id, since=at.isoformat())
    assert not matches(metadata={"project": "other"})
    assert not matches(metadata={"project": "app"}, agent_id="coder")
    assert not matches(since="2024-04-01T00:00:00Z", until="2024-06-01T00:00:00Z")
    assert cards(since="2024-06-01T00:00:00Z") and not cards(since="2024-08-01T00:00:00Z")


def test_an_edit_of_the_metadata_reaches_each_saying(said_twice, matches, api):
    ok(api.send(f"memories/{said_twice}", {"metadata": {"project": "site", "team": "web"}}, method="patch"))
    assert matches(metadata={"project": "app", "team": "web"})
    ok(api.send(f"memories/{said_twice}", {"metadata": {"project": "shop"}}, method="patch"))
    assert matches(metadata={"project": "shop"})
    assert not any(matches(metadata=old) for old in ({"project": "site"}, {"project": "app"}, {"team": "web"}))


def test_a_part_that_is_cleared_no_longer_finds_it(said_twice, matches):
    clear_part(end_user=EndUser.objects.get(), part=Q(agent_id="tester"), actor="test")
    assert matches(agent_id="coder") and not matches(agent_id="tester")


def test_evidence_from_an_older_database_or_export_gets_its_agent_and_metadata(tell, write):
    for _, agent_id, metadata in SAYINGS:
        tell(ORDER, conversation=agent_id, agent_id=agent_id, metadata=metadata)
    write("I live in Oslo.", agent_id="crm", metadata={"form": 3})
    every = Evidence.objects.order_by("pk")
    expected = list(every.values_list("agent_id", "metadata"))
    every.update(agent_id="", metadata={})
    for evidence, labels in zip(every, expected, strict=True):
        fill_in(evidence)
        assert (evidence.agent_id, evidence.metadata) == labels
    with connection.cursor() as cursor:
        cursor.execute(import_module("layers.semantic.migrations.0005_evidence_labels").FILL_IN)
    assert list(every.values_list("agent_id", "metadata")) == expected
