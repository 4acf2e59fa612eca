from datetime import UTC, datetime

import pytest

from layers.core.models import EmbeddingSpace, EndUser, Trace, Usage
from layers.core.workspaces import set_time_zone
from tests.dashboard.pages import listed, read, words

URL = "/console/playground/"
ASKED = {"user": "ada", "query": "What am I allergic to?"}


@pytest.fixture(autouse=True)
def peanuts(tell):
    tell("I am allergic to peanuts.")


def test_a_result_has_a_url_is_marked_and_counts_as_no_use(staff, ask):
    url = staff.post(URL, ASKED).url
    trace = Trace.objects.get()
    assert url == f"{URL}{trace.pk}/"
    assert "Loaded 1 of 2 candidates" in read(staff, url)
    assert not Usage.objects.exists()
    by_agent = ask("Hello!").trace
    assert (listed(staff, "turns", origin="playground"), listed(staff, "turns", origin="api")) == ([trace], [by_agent])


def test_options_reach_the_recall_and_fill_the_form_again(staff, workspace):
    set_time_zone(workspace=workspace, time_zone="Asia/Shanghai", actor="test")
    options = {"conversation": "c", "agent": "cook", "budget": 0, "at": "2025-03-02T04:00:00"}
    page = staff.post(URL, ASKED | options, follow=True).text
    trace = Trace.objects.get()
    assert (trace.conversation_id, trace.agent_id, trace.budget["total"]) == ("c", "cook", 0)
    assert trace.at == datetime(2025, 3, 1, 20, tzinfo=UTC)
    assert all(f'name="{name}" value="{value}"' in page for name, value in options.items())


def test_an_agents_turn_fills_the_form_without_being_asked_again(staff, ask):
    trace = ask(ASKED["query"]).trace
    assert staff.get(f"{URL}{trace.pk}/").context["form"]["query"].value() == ASKED["query"]
    assert Trace.objects.count() == 1


@pytest.mark.parametrize("bad", [{"user": "adda"}, {"query": " "}, {"budget": -1}, {"at": "0001-01-01T00:00"}])
def test_a_mistake_is_a_form_error_and_creates_nothing(staff, bad):
    assert list(staff.post(URL, ASKED | bad).context["form"].errors) == list(bad)
    assert (EndUser.objects.count(), Trace.objects.count()) == (1, 0)


def test_a_missing_model_is_explained(staff, settings):
    settings.MEMORYHUB_RERANKER = ""
    assert "Deep recall is turned off" in words(staff.post(URL, ASKED | {"depth": "deep"}).text)


def test_a_changed_embedder_is_explained(staff):
    EmbeddingSpace.objects.update(fingerprint="another")
    assert "memoryhub reembed" in words(staff.post(URL, ASKED).text)


def test_ten_thousand_users_are_searched_and_never_listed(staff, workspace):
    EndUser.objects.bulk_create(EndUser(workspace=workspace, external_id=f"a-{number}") for number in range(10_000))
    EndUser.objects.create(workspace=workspace, external_id="z-777")
    EndUser.objects.create(workspace=workspace, external_id="Z")

    def suggested(typed):
        return staff.get("/console/users/suggest/", {"q": typed}).json()["ids"]

    assert suggested("z") == ["Z", "z-777"]
    assert suggested("7777") == ["a-7777"]
    assert len(suggested("")) == 20
    assert "a-5000" not in staff.get(URL).text + staff.get("/console/turns/").text
