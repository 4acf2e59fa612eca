import pytest

from layers.core.models import Feedback, Memory, ReviewItem, Trace, Usage
from tests.memoryhub.api.replies import refused


@pytest.fixture
def turn(tell, ask):
    tell("I live in Porto.")
    return ask("Where do I live?").trace


def test_why_not_takes_words_or_a_memory(api, turn):
    by_text = api.send(f"traces/{turn.pk}/why-not", {"text": "lives in Porto"}).json()
    assert (by_text["verdict"], by_text["memory_id"]) == ("loaded", str(turn.loaded[0]))
    for memory in Memory.objects.all():
        assert api.send(f"traces/{turn.pk}/why-not", {"memory_id": str(memory.pk)}).json() == by_text
    for body in ({}, {"text": " "}, {"text": "x" * 2001}):
        assert refused(api.send(f"traces/{turn.pk}/why-not", body)) == "text"


@pytest.mark.parametrize("text", ["?", "the", "%_\\", "\x00", "的"])
def test_any_text_gets_an_answer(reviewer, turn, text):
    assert reviewer.send("why-not", {"user_id": "ada", "text": text}).json()["verdict"] == "never_said"


def test_a_complaint_lists_its_turns(reviewer, turn):
    answer = reviewer.send("why-not", {"user_id": "ada", "text": "lives in Porto"}).json()
    assert [(one["trace_id"], one["verdict"]) for one in answer["turns"]] == [(str(turn.pk), "loaded")]
    assert refused(reviewer.send("why-not", {"user_id": "ada", "text": "x", "first": "2999-01-01"})) == "last"


def test_wrong_goes_to_review_once_and_leaves_it_when_taken_back(api, turn):
    for verdict, waiting in [("helpful", 0), ("wrong", 1), ("outdated", 1), ("irrelevant", 0)]:
        reply = api.send(f"traces/{turn.pk}/feedback", {"memory_id": str(turn.loaded[0]), "verdict": verdict})
        assert reply.json()["verdict"] == Feedback.objects.get().verdict == verdict
        assert ReviewItem.objects.filter(kind="report", state="open").count() == waiting
    unloaded = Memory.objects.exclude(pk__in=turn.loaded).get()
    assert (
        refused(api.send(f"traces/{turn.pk}/feedback", {"memory_id": str(unloaded.pk), "verdict": "wrong"}))
        == "memory_id"
    )


def test_a_replay_shows_what_todays_memory_or_another_policy_changes_and_leaves_nothing(api, turn, tell):
    def changes(**body):
        return {(one["text"], one["change"]) for one in api.send(f"traces/{turn.pk}/replay", body).json()["changes"]}

    assert changes() == {("I live in Porto.", "same")}
    assert changes(policy={"budget": {"episodic": 1, "semantic": 1, "procedural": 1}}) == {
        ("I live in Porto.", "dropped")
    }
    tell("I moved to Ghent.", conversation="later")
    assert {("I moved to Ghent.", "added"), ("I live in Porto.", "dropped")} <= changes()
    assert (Trace.objects.count(), Usage.objects.get().loads) == (1, 1)
    assert refused(api.send(f"traces/{turn.pk}/replay", {"policy": {"budget": {"epic": 1}}})) == "policy"


def test_a_follow_up_is_replayed_as_it_was_completed(api, tell, ask):
    tell("Nora's brother Tomas restores clocks.", conversation="old")
    tell("Tell me about Nora.")
    turn = ask("And her brother?", conversation_id="c").trace
    tell(*(f"Now about Ingrid, point {n}." for n in range(6)))
    assert "Tomas" in api.send(f"traces/{turn.pk}/replay").json()["context"]
