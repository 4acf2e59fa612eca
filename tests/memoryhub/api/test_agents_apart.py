"""While agents are kept apart, nothing that one is told changes what another knows."""

import pytest

from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, Memory, ReviewItem
from layers.semantic import declared_attributes, editing, merging
from layers.semantic.models import Card
from layers.semantic.rebuilding import reextract
from services.writing.distilling import NEVER
from tests.memoryhub.api.replies import ok
from tests.support.policies import set_policy

pytestmark = pytest.mark.usefixtures("agents_apart")
HOME = "I live in Oslo."


def untouched(agent_id):
    return list(Memory.objects.filter(agent_id=agent_id).order_by("pk").values_list("pk", "version"))


@pytest.mark.parametrize("first", ["bank", ""])
@pytest.mark.parametrize(
    ("said", "then"),
    [
        (HOME, "I have moved to Bergen."),
        (HOME, "I live in Bergen."),
        (HOME, HOME),
        (HOME, "I used to live in Oslo."),
        ("I work at Acme.", "I quit my job at Acme."),
        ("My dentist appointment is on Friday at 8.", "Make it 9 instead."),
    ],
)
def test_no_statement_changes_anothers(tell, write, first, said, then):
    (episode,) = tell(said, agent_id=first, conversation="1")
    before = untouched(first)
    assert len(before) == 2
    tell(then, agent_id="shop", conversation="2")
    write(then, agent_id="clinic")
    reextract(end_user=episode.end_user, apply=True, actor="test")
    assert (
        merging.duplicates(episode.end_user, Embeddings(episode.workspace_id, episode.end_user_id), since=NEVER) == []
    )
    assert untouched(first) == before and not ReviewItem.objects.exists()


def test_each_agent_recalls_what_it_was_told_and_ends_only_that(write, ask):
    for agent_id in ("bank", "shop"):
        write(HOME, agent_id=agent_id)
    write("I have moved to Bergen.", agent_id="bank")
    bank, shop = (ask("Where do I live?", agent_id=agent_id).context for agent_id in ("bank", "shop"))
    assert "Bergen" in bank and "Oslo" not in bank and "Oslo" in shop and "Bergen" not in shop


def test_what_both_said_while_they_shared_stays_with_both(workspace, write, ask, cards):
    set_policy(workspace, {"agents_share_memories": True})
    assert write(HOME, agent_id="bank")["id"] == write(HOME, agent_id="shop")["id"]
    set_policy(workspace, {"agents_share_memories": False})
    for agent_id, knows in (("bank", True), ("shop", True), ("clinic", False)):
        assert bool(ask("Where do I live?", agent_id=agent_id).context) == bool(cards(agent_id=agent_id)) == knows


def test_a_correction_disputes_no_card_of_anothers(write):
    write(HOME, agent_id="bank")
    memory = Memory.objects.get(pk=write("I work at Acme.", agent_id="shop")["id"])
    editing.correct(memory=memory, text="I live in Bergen.", actor="rita")
    assert not ReviewItem.objects.exists()


def test_an_answer_picks_no_side_of_anothers_conflict(tell):
    tell(HOME, "I live in Bergen.", agent_id="bank", conversation="1")
    tell(
        {"role": "assistant", "text": "Shall I send it to Oslo or Bergen?"}, "Bergen", agent_id="shop", conversation="2"
    )
    assert ReviewItem.objects.get().state == "open"
    assert not Memory.objects.filter(agent_id="shop", text="I live in Bergen.").exists()


def test_a_role_never_means_someone_whom_only_another_agent_knows(write):
    write("My manager is Priya.", agent_id="bank")
    assert write("My manager lives in Leeds.", agent_id="shop")["card"]["entity"] == "manager"
    assert write("My manager lives in York.", agent_id="bank")["card"]["entity"] == "Priya"


def test_an_attribute_has_a_value_for_each_agent(api, workspace):
    def values(agent_id):
        asker = {"agent_id": agent_id} if agent_id else {}
        return [one["value"] for one in ok(api.read("attributes/plan/values", user_id="ada", **asker))["values"]]

    plan = declared_attributes.declare(workspace=workspace, key="plan", many=False, actor="test")
    for value, writer in (("free", {}), ("pro", {"agent_id": "bank"}), ("team", {"agent_id": "shop"})):
        ok(api.send("attributes/plan/values", {"user_id": "ada", "value": value, **writer}))
    assert [values(one) for one in ("bank", "shop", "clinic", "")] == [["pro"], ["team"], ["free"], ["free"]]
    declared_attributes.remove_value(end_user=EndUser.objects.get(), attribute=plan, agent_id="shop", actor="test")
    assert list(Card.objects.exclude(ending="").values_list("value", flat=True)) == ["team"]
