import random
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from layers.core.models import Cleanup, Forgotten, Job, Memory, Trace, Usage
from layers.core.policy import Forgetting, changed_policy, policy_of, publish_policy
from layers.evaluation.models import Expectation, GoldenQuestion, GoldenSet
from layers.lifecycle import outlook
from layers.lifecycle.retention import PRESETS, Retention
from layers.semantic import editing
from layers.working.models import Message
from tests.support.ageing import sweep

TRIFLE = "The boiler made an odd noise during the storm."
DECISION = "We decided to use Postgres for the backend."


def forgotten():
    return set(Forgotten.objects.values_list("memory__layer", "memory__text"))


def set_rules(workspace, **changes):
    policy = changed_policy(policy_of(workspace), {"forgetting": changes})
    publish_policy(workspace=workspace, policy=policy, actor="test")


def test_retention_weighs_importance_time_and_use():
    assert Retention(0.5, 2, 14, Forgetting()).after(14) == pytest.approx(0.4 * 0.5 + 0.3 * 0.5 + 0.3 * 0.4)
    assert Retention(1, 50, 0, Forgetting()).after(9999) == pytest.approx(1)


def test_each_kind_goes_after_its_own_idle_time_and_the_lasting_never(tell):
    tell(TRIFLE, DECISION, "I live in Oslo.", "I hate olives.", "My address is 12 Elm Street.")
    sweep(29)
    assert not forgotten() and not Job.objects.filter(task="sweep").exists()
    sweep(2)
    assert forgotten() == {("semantic", DECISION)}
    sweep(60)
    assert forgotten() == {("semantic", DECISION), ("episodic", TRIFLE)}
    sweep(270)
    assert ("semantic", "My address is 12 Elm Street.") in forgotten()
    sweep(3000)
    active = Memory.objects.filter(state="active", layer="semantic").values_list("text", flat=True)
    assert set(active) == {"I live in Oslo.", "I hate olives."}
    assert Memory.objects.get(layer="episodic", text="I live in Oslo.").state == "active"


def test_old_history_that_was_just_imported_stays(tell):
    tell({"text": TRIFLE, "at": datetime(2019, 1, 1, tzinfo=UTC)})
    sweep(1)
    assert not forgotten()


def test_what_is_used_pinned_or_golden_stays(tell, workspace):
    used, pinned, golden, by_message, _ = tell(*(f"{TRIFLE[:-1]} number {n}." for n in range(5)))
    Usage.objects.create(memory=used, loads=5, last_loaded_at=timezone.now())
    editing.pin(memory=pinned, pinned=True, actor="rita")
    golden_set = GoldenSet.objects.create(workspace=workspace, name="set")
    question = GoldenQuestion.objects.create(
        workspace=workspace, golden_set=golden_set, subject=used.subject, query="?"
    )
    Expectation.objects.create(question=question, memory=golden)
    Expectation.objects.create(question=question, message=by_message.sources.get().message)
    sweep(400)
    assert forgotten() == {("episodic", f"{TRIFLE[:-1]} number 4.")}


def test_a_forgotten_memory_comes_back_only_when_it_is_asked_for(tell, ask, find):
    tell(TRIFLE)
    sweep(91)
    assert not ask("What shall I cook tonight?").context and not find("boiler noise") and forgotten()
    context = ask("What noise did the boiler make?").context
    assert TRIFLE in context and "archived" not in context and not forgotten()
    assert list(Cleanup.objects.values_list("archived", "woken")) == [(1, 1)]


def test_what_a_person_archived_neither_comes_back_nor_is_purged(tell, ask):
    (episode,) = tell(TRIFLE)
    sweep(91)
    editing.archive(memory=episode, actor="rita")
    sweep(800)
    assert not ask("What noise did the boiler make?").context and Memory.objects.get().state == "archived"


def test_a_forgotten_card_can_be_said_again_restored_or_replaced(tell, ask):
    tell(DECISION)
    card = Memory.objects.get(layer="semantic")
    sweep(31)
    tell(DECISION, conversation="2")
    assert Memory.objects.get(layer="semantic").state == "active"
    sweep(31)
    editing.restore(memory=card, actor="rita")
    assert (card.state, forgotten()) == ("active", set())
    sweep(31)
    tell("We switched to MySQL for the backend.", conversation="3")
    ask("Did we decide to use Postgres for the backend?")
    assert Memory.objects.get(pk=card.pk).state == "superseded"


def test_purging_and_the_periods_of_messages_and_traces(tell, post, ask, workspace):
    tell({"id": "m1", "text": TRIFLE}, "I live in Oslo.")
    ask("Where do I live?")
    sweep(91)
    assert not Trace.objects.exists() and Message.objects.get(external_id="m1").text == TRIFLE
    sweep(366)
    assert not Memory.objects.filter(text=TRIFLE).exists() and not Message.objects.exclude(text="").exists()
    assert ask("Where do I live?").memories[0].record.sources
    assert post({"id": "m1", "text": TRIFLE}).duplicates == 1
    assert Cleanup.objects.values("archived", "purged", "messages", "traces").get() == {
        "archived": 1,
        "purged": 1,
        "messages": 2,
        "traces": 1,
    }


def test_forgetting_can_be_turned_off_or_hastened_by_a_preset(tell, workspace):
    tell(TRIFLE)
    set_rules(workspace, enabled=False, **PRESETS["news"])
    sweep(15)
    assert not forgotten()
    set_rules(workspace, enabled=True)
    sweep(1)
    assert forgotten()


def test_a_memory_goes_exactly_when_it_is_idle_enough_and_below_the_line(tell):
    (episode,) = tell(TRIFLE)
    chance = random.Random(7)
    for _ in range(40):
        shares = {name: round(chance.random(), 2) for name in ("importance", "time", "use", "line")}
        rules = Forgetting(
            **shares, experience_half_life=chance.randint(1, 60), experience_idle_days=chance.randint(1, 60)
        )
        Usage.objects.update_or_create(
            memory=episode, defaults={"loads": chance.randint(0, 7), "last_loaded_at": timezone.now()}
        )
        seen = outlook.outlook_of(outlook.with_outlook(Memory.objects.all(), rules).get(), rules)

        def is_due(at, seen=seen, rules=rules):
            idle = seen.idle_days(at)
            return idle >= rules.experience_idle_days and seen.retention.after(idle) < rules.line - 1e-9

        if seen.goes_at:
            assert is_due(seen.goes_at + timedelta(hours=1)) and not is_due(seen.goes_at - timedelta(hours=1))
        else:
            assert not is_due(seen.idle_since + timedelta(days=9999))
