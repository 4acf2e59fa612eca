import random
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from layers.core.models import Cleanup, Forgotten, Job, Memory, Trace, Usage
from layers.core.policy import Forgetting
from layers.semantic import editing
from layers.semantic.profile import current_cards
from layers.semantic.rebuilding import reextract
from layers.working.models import Message
from services.evaluation.models import Expectation, GoldenQuestion, GoldenSet
from services.forgetting import retention
from services.forgetting.deleting import delete_memory
from services.forgetting.retention import PRESETS, Retention
from services.recall.context import assemble
from services.recall.diagnosis.complaints import why_not, why_not_text
from services.recall.request import Ask
from services.recall.traces import inspect
from tests.support.ageing import let_pass, sweep
from tests.support.policies import set_policy

TRIFLE = "The boiler made an odd noise during the storm."
DECISION = "We decided to use Postgres for the backend."


def forgotten():
    return set(Forgotten.objects.values_list("memory__layer", "memory__text"))


def set_rules(workspace, **changes):
    set_policy(workspace, {"forgetting": changes})


def test_retention_weighs_importance_time_and_use():
    assert Retention(0.5, 2, 14, Forgetting()).after(14) == pytest.approx(0.4 * 0.5 + 0.3 * 0.5 + 0.3 * 0.4)
    assert Retention(1, 50, 0, Forgetting()).after(9999) == pytest.approx(1)


def test_each_kind_goes_after_its_own_idle_time_and_the_lasting_never(tell):
    tell(TRIFLE, DECISION, "I am a nurse.", "I hate olives.", "My address is 12 Elm Street.")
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
    assert set(active) == {"I am a nurse.", "I hate olives."}
    assert Memory.objects.get(layer="episodic", text="I am a nurse.").state == "active"


def test_old_history_that_was_just_imported_stays(tell):
    tell({"text": TRIFLE, "at": datetime(2019, 1, 1, tzinfo=UTC)})
    sweep(1)
    assert not forgotten()
    sweep(100)
    assert forgotten() == {("episodic", TRIFLE)}


def test_what_is_used_pinned_or_golden_stays(tell, workspace):
    used, pinned, golden, by_message, _ = tell(*(f"{TRIFLE[:-1]} number {n}." for n in range(5)))
    Usage.objects.create(memory=used, loads=5, last_loaded_at=timezone.now())
    editing.pin(memory=pinned, pinned=True, actor="rita")
    golden_set = GoldenSet.objects.create(workspace=workspace, name="set")
    question = GoldenQuestion.objects.create(
        workspace=workspace, golden_set=golden_set, end_user=used.end_user, query="?"
    )
    Expectation.objects.create(question=question, memory=golden)
    Expectation.objects.create(question=question, message=by_message.sources.get().message)
    sweep(400)
    assert forgotten() == {("episodic", f"{TRIFLE[:-1]} number 4.")}


def test_a_forgotten_memory_comes_back_only_when_it_is_asked_for(tell, ask):
    tell(TRIFLE)
    sweep(91)
    assert not ask("What shall I cook tonight?").context and forgotten()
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
    set_rules(workspace, purge_line=1)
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


def test_what_is_of_some_importance_is_forgotten_but_purged_only_under_a_higher_line(tell, workspace):
    _, chatter = tell(TRIFLE, "A heron was standing in the canal.")
    Memory.objects.filter(pk=chatter.pk).update(importance=0.1)
    sweep(91)
    assert len(forgotten()) == 2
    sweep(366)
    assert forgotten() == {("episodic", TRIFLE)} and Memory.objects.count() == 1
    set_rules(workspace, purge_line=1)
    sweep(1)
    assert not Memory.objects.exists()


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
        seen = retention.outlook_of(retention.with_outlook(Memory.objects.all(), rules).get(), rules)

        def is_due(at, seen=seen, rules=rules):
            idle = seen.idle_days(at)
            return idle >= rules.experience_idle_days and seen.retention.after(idle) < rules.line - 1e-9

        if seen.goes_at:
            assert is_due(seen.goes_at + timedelta(hours=1)) and not is_due(seen.goes_at - timedelta(hours=1))
        else:
            assert not is_due(seen.idle_since + timedelta(days=9999))


def test_a_forgotten_question_comes_back_with_the_answer_that_needs_it_and_the_trace_is_exact(tell, ask):
    question = {"role": "assistant", "text": "Shall I book the ferry or the night train?"}
    tell(question, "The second one.")
    sweep(91)
    assert len(forgotten()) == 2
    recalled = ask("Did I choose the ferry or the night train?")
    assert "The second one." in recalled.context and "ferry" in recalled.context and not forgotten()
    assert inspect(recalled.trace).exact and "archived" not in recalled.context


def test_a_forgotten_card_stays_in_the_profile_and_binds_nothing_but_still_clashes(tell, ask, workspace):
    (episode,) = tell(DECISION)
    card = Memory.objects.get(layer="semantic")
    sweep(31)
    assert current_cards(workspace=workspace, end_user_id=episode.end_user_id)
    assert card.pk not in [one.record.id for one in ask("How should I store our logs?").memories] and forgotten()
    tell("I live in Oslo.")
    other = Memory.objects.get(layer="semantic", state="active")
    editing.correct(memory=other, text="We switched to MySQL for the backend.", actor="rita")
    assert Memory.objects.get(pk=card.pk).state == "disputed"


def test_a_card_is_not_idle_while_its_episode_loads_in_its_place(tell):
    (episode,) = tell(DECISION)
    let_pass(20)
    Usage.objects.create(memory=episode, loads=1, last_loaded_at=timezone.now())
    sweep(20)
    assert not forgotten()


def test_an_episode_follows_its_forgotten_card_and_outlasts_the_grace_if_the_card_returns(tell, workspace):
    set_rules(workspace, purge_line=1)
    (episode,) = tell("My address is 12 Elm Street.")
    card = Memory.objects.get(layer="semantic")
    sweep(400)
    assert {layer for layer, _ in forgotten()} == {"semantic", "episodic"}
    editing.pin(memory=card, pinned=True, actor="rita")
    sweep(400)
    assert Memory.objects.filter(pk=episode.pk).exists()


def test_a_rebuild_neither_wakes_a_forgotten_card_nor_withdraws_one_whose_episode_sleeps(tell, workspace):
    set_rules(workspace, message_days=0)
    (episode,) = tell("My address is 12 Elm Street.")
    sweep(400)
    reextract(end_user=episode.end_user, apply=True, actor="test")
    assert len(forgotten()) == Memory.objects.count() == 2
    tell("My address is 12 Elm Street.", conversation="2")
    reextract(end_user=episode.end_user, apply=True, actor="test")
    assert Memory.objects.get(layer="semantic").state == "active"


def test_the_last_successor_of_a_golden_answer_and_a_card_with_its_own_expiry_stay(tell, workspace):
    (episode,) = tell(DECISION)
    tell("We switched to MySQL for the backend.", conversation="2")
    tell("We switched to SQLite for the backend.", conversation="3")
    tell("We decided to use React for the frontend.", conversation="4")
    expiring = Memory.objects.filter(layer="semantic", text__contains="React")
    expiring.update(valid_until=timezone.now() + timedelta(days=9))
    assert Memory.objects.filter(layer="semantic", state="superseded").count() == 2
    rules, soon = Forgetting(), timezone.now() + timedelta(days=60)
    assert [one.text for one in retention.going(workspace, rules, by=soon)] == [
        "We switched to SQLite for the backend."
    ]
    golden_set = GoldenSet.objects.create(workspace=workspace, name="set")
    question = GoldenQuestion.objects.create(
        workspace=workspace, golden_set=golden_set, end_user=episode.end_user, query="?"
    )
    Expectation.objects.create(question=question, memory=episode)
    assert not retention.going(workspace, rules, by=soon)


def test_a_prompt_keeps_its_system_text_and_recalls_what_its_expired_messages_said(tell, workspace):
    tell({"role": "system", "text": "Be brief."}, "I live in Oslo.", {"role": "assistant", "text": "A fine city."})
    sweep(366)
    ask = Ask(workspace=workspace, user_id="ada", conversation_id="c", query="Where do I live?")
    system, query = (message["content"] for message in assemble(ask).messages)
    assert system == "Be brief." and "I live in Oslo." in query and query.endswith(ask.query)


def test_a_diagnosis_follows_a_memory_from_forgotten_to_purged_to_wordless(tell, ask, workspace):
    def diagnosis(text=TRIFLE):
        return why_not_text(ask("Where do I live?").trace, text)

    set_rules(workspace, grace_days=30, purge_line=1)
    trifle, home = tell(TRIFLE, "I live in Oslo.")
    sweep(91)
    trace, found = ask("Where do I live?").trace, diagnosis()
    assert (found.verdict, found.fix, found.evidence["line"]) == ("forgotten", "Restore it.", 0.4)
    assert f"retention was {found.evidence['retention']}" in found.explanation
    editing.restore(memory=trifle, actor="rita")
    assert "The sweep had forgotten it" in why_not(trace, trifle).explanation
    sweep(91)
    sweep(31)
    assert (found := diagnosis()).verdict == "forgotten" and "purged" in found.explanation and found.message_id
    trace = ask("Where do I live?").trace
    delete_memory(memory=home, actor="rita")
    assert "1 message whose words" in why_not_text(trace, "I live in Oslo.").explanation
    sweep(200)
    assert "2 messages whose words" in diagnosis().explanation
    assert {why_not(trace, message).verdict for message in Message.objects.all()} == {"forgotten"}
