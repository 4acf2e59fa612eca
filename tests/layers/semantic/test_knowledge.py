import pytest

from layers.core.errors import InvalidInput
from layers.core.models import ReviewItem
from layers.semantic import editing, graph
from layers.semantic.conflicts import ConflictDecision, decide
from layers.semantic.knowledge import Case, Expertise, Rule, knowhow_of, revise_knowledge, write_knowledge
from layers.semantic.models import Card, Entity


@pytest.fixture
def write(workspace):
    return lambda content, **options: write_knowledge(workspace=workspace, content=content, actor="test", **options)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (Rule(action="Never promise a date"), "Never promise a date."),
        (
            Rule(
                condition={"region": ["EU"], "plan": ["pro", "team"]}, when="If a refund is asked for,", action="Pay."
            ),
            "When plan is pro or team, and region is EU, and a refund is asked for: Pay.",
        ),
        (
            Rule(condition={"套餐": ["专业版"]}, when="当客户要求退款时", action="直接退款"),
            "当套餐为专业版，且客户要求退款时：直接退款。",
        ),
        (Rule(when="等待超过两小时", action="致歉"), "当等待超过两小时时：致歉。"),
        (Case(problem="Why so slow?", solution="Add an index"), "Problem: Why so slow? Solution: Add an index."),
        (
            Case(problem="导出超时", solution="按月导出", outcome="已解决"),
            "问题：导出超时。解决办法：按月导出。结果：已解决。",
        ),
        (Expertise(person="李明", topic="Kafka"), "李明熟悉Kafka。"),
    ],
)
def test_the_text_is_worded_from_the_fields_in_their_language(write, content, text):
    card = Card.objects.get(pk=write(content).pk)
    assert (card.memory.text, knowhow_of(card), knowhow_of(card).text) == (text, content, text)


def test_a_repeat_gives_the_same_card_unless_another_agent_owns_it(write):
    rule = Rule(condition={"plan": ["pro"]}, action="Offer a call.")
    assert write(rule) == write(rule) != write(rule, agent_id="sales")


def test_a_change_of_priority_alone_is_in_the_history(write):
    memory = write(Rule(action="Be brief.")).memory
    for _ in range(2):
        revise_knowledge(memory=memory, content=Rule(action="Be brief.", priority=3), actor="test", reason="urgent")
    assert (memory.version, memory.revisions.get(version=2).reason) == (2, "priority 0 → 3: urgent")
    assert Card.objects.get().details == {"condition": {}, "when": "", "action": "Be brief.", "priority": 3}


def test_experts_make_the_workspaces_graph_and_a_revision_moves_their_edge(workspace, write, find):
    write(Expertise(person="Dana", topic="Kafka"))
    memory = write(Expertise(person="Eli", topic="kafka")).memory
    (guess,) = graph.suggestions(entity=Entity.objects.get(name="Dana"))
    assert (guess.entity.name, [one.name for one in guess.common_neighbours]) == ("Eli", ["Kafka"])

    revise_knowledge(memory=memory, content=Expertise(person="Priya", topic="billing"), actor="test")
    assert {one.name for one in graph.known_entities(workspace=workspace)} == {"Dana", "Kafka", "Priya", "billing"}
    assert find("billing")[0] == "Priya knows about billing."


def test_restoring_one_of_a_persons_topics_disputes_none_of_the_others(write):
    write(Expertise(person="Dana", topic="Kafka"))
    memory = write(Expertise(person="Dana", topic="billing")).memory
    editing.archive(memory=memory, actor="test")
    editing.restore(memory=memory, actor="test")
    assert [card.memory.state for card in Card.objects.all()] == ["active", "active"]


THIRTY, FOURTEEN = "Refunds are accepted within 30 days.", "Refunds are accepted within 14 days."


def states():
    return list(Card.objects.order_by("memory__created_at").values_list("memory__state", flat=True))


def test_a_text_that_clashes_opens_a_conflict_which_a_reviewer_settles(write):
    old, _, new = write(THIRTY), write("Shipping is free above 50 euros."), write(FOURTEEN)
    item = ReviewItem.objects.get()
    assert (item.memory_id, item.other_id, states()) == (old.pk, new.pk, ["disputed", "active", "disputed"])

    with pytest.raises(InvalidInput, match="no user to ask"):
        decide(item=item, decision=ConflictDecision.ASK, actor="test")
    decide(item=item, decision=ConflictDecision.NEW, actor="test")
    assert states() == ["superseded", "active", "active"]


def test_even_a_text_that_tells_of_a_change_replaces_nothing(write):
    write(THIRTY)
    write("Refunds are now accepted within 14 days instead of 30.")
    assert states() == ["disputed", "disputed"]


def test_rules_clash_only_where_they_apply_together(write):
    write(Rule(action=THIRTY))
    write(Rule(condition={"plan": ["pro"]}, action=THIRTY))
    memory = write(Rule(condition={"plan": ["free"]}, action=FOURTEEN)).memory
    assert states() == ["active"] * 3

    revise_knowledge(memory=memory, content=Rule(condition={"plan": ["pro"]}, action=FOURTEEN), actor="test")
    assert states() == ["active", "disputed", "disputed"]
    with pytest.raises(InvalidInput, match="from its fields"):
        decide(item=ReviewItem.objects.get(), decision=ConflictDecision.EDIT, text="Ask Dana.", actor="test")

    revise_knowledge(memory=memory, content=Rule(condition={"plan": ["free"]}, action=FOURTEEN), actor="test")
    assert states() == ["active"] * 3
