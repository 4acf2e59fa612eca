from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from layers.core.jobs import finish_jobs
from layers.core.models import Memory, Trace
from layers.core.policy import Policy, publish_policy
from layers.procedural import release
from layers.semantic import editing
from layers.working.models import Message
from services.recall.diagnosis.complaints import why_not, why_not_text, why_not_then
from services.recall.request import Filters
from services.writing import expiring
from tests.support.runs import ASKS_FOR_A_REFUND

OBOE, KETTLE, QUESTION = "My cousin plays the oboe.", "The kettle was descaled in spring.", "What does my cousin play?"


def verdict(recalled, text):
    return why_not_text(Trace.objects.get(pk=recalled.trace.pk), text).verdict


def archive_all():
    for memory in Memory.objects.all():
        editing.archive(memory=memory, actor="user:rita")


@pytest.fixture
def complain(workspace):
    def complain(text, user="ada", days_ago=0):
        day = timezone.localdate() - timedelta(days=days_ago)
        return why_not_then(workspace=workspace, user_id=user, text=text, first=day, last=day + timedelta(days=1))

    return complain


@pytest.mark.parametrize("text", ["cousin oboe", "her cousin is an oboe player", "表弟会吹双簧管"])
def test_loaded_after_all(tell, ask, text):
    tell(OBOE, KETTLE)
    assert verdict(ask(QUESTION), text) == "loaded"


@pytest.mark.parametrize("text", ["visa number", "I live in Paris", "my cousin plays the oboe in Lyon"])
def test_never_said(tell, ask, text):
    tell(OBOE, "I live in Porto.")
    assert verdict(ask(QUESTION), text) == "never_said"


COMPLAINTS = {
    "I'm allergic to peanuts.": {
        "The bot recommended satay even though I told it about my peanut allergy": True,
        "他忘了我对花生过敏": True,
        "She is allergic to shellfish": False,
        "我对海鲜过敏": False,
    },
    "I work as a nurse at St Mary's, mostly nights.": {"Why didn't it remember that I'm a nurse?": True},
    "I prefer window seats.": {
        "The user told us last Tuesday that she likes the window seat": True,
        "prefers aisle seats": False,
    },
    "我住在成都。": {"明明说过我住在成都，它却不记得": True, "It forgot she lives in Chengdu": True},
    "我们家养了一只猫叫豆豆。": {"客户投诉说机器人不记得她的猫叫什么名字": True},
    "我对花生过敏。": {"它忘了我对花生过敏": True, "我对青霉素过敏": False},
    "I use Postgres at work.": {"didn't know we use Postgres": True, "I use MySQL": False},
}


def test_a_complaint_is_read_for_its_fact_and_another_value_is_another_fact(tell, ask):
    for user, (said, complaints) in enumerate(COMPLAINTS.items()):
        tell(said, user=str(user))
        recalled = ask("Thanks!", user=str(user))
        assert {text: verdict(recalled, text) != "never_said" for text in complaints} == complaints


def test_skipped_on_writing(tell, ask):
    tell({"role": "system", "text": "The customer is deaf, so never suggest a call."})
    found = why_not_text(ask("How should I contact them?").trace, "customer is deaf")
    assert (found.verdict, found.message_id) == ("skipped", Message.objects.get().pk)
    assert "system prompt" in found.explanation


def test_its_job_had_not_run_though_it_has_since(post, ask, workspace):
    post(OBOE)
    recalled = ask(QUESTION)
    assert verdict(recalled, "cousin oboe") == "not_yet_written"
    finish_jobs(workspace.pk, recalled.trace.end_user_id)
    found = why_not_text(recalled.trace, "cousin oboe")
    assert found.verdict == "not_yet_written" and "its job had not yet reached it" in found.explanation


def test_it_was_said_only_afterwards(tell, ask):
    recalled = ask(QUESTION)
    tell(OBOE)
    assert "only afterwards" in why_not_text(recalled.trace, "cousin oboe").explanation


def test_its_job_failed(post, ask):
    post(OBOE)
    Message.objects.update(outcome="failed", error="Unexpected KeyError.")
    found = why_not_text(ask(QUESTION).trace, "cousin oboe")
    assert found.verdict == "job_failed" and "KeyError" in found.explanation


def test_superseded_but_only_from_then_on(tell, ask):
    tell("I live in Porto.", conversation="1")
    before = ask("Where do I live?")
    tell("I moved to Ghent.", conversation="2")
    found = why_not_text(ask("Where do I live?").trace, "lives in Porto")
    assert (verdict(before, "lives in Porto"), found.verdict) == ("loaded", "superseded")
    assert Memory.objects.get(pk=found.evidence["replaced_by"]).text == "I moved to Ghent."


def test_expired(tell, ask, workspace):
    tell({"text": "I'm staying in Oslo this week.", "at": datetime(2025, 3, 3, tzinfo=UTC)})
    expiring.queue_expiry()
    assert verdict(ask("Where am I staying?"), "staying in Oslo") == "expired"


def test_forgotten_though_it_has_been_restored_since(tell, ask):
    tell(OBOE)
    archive_all()
    recalled = ask(QUESTION)
    assert verdict(ask(QUESTION, include_archived=True), "cousin oboe") == "loaded"
    for memory in Memory.objects.all():
        editing.restore(memory=memory, actor="test")
    found = why_not_text(recalled.trace, "cousin oboe")
    assert found.verdict == "forgotten" and "rita" in found.explanation


def test_gated(tell, ask):
    tell(OBOE)
    assert verdict(ask("Thanks!"), "cousin oboe") == "gated"


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("layers", {"layers": ["procedural"]}),
        ("metadata", {"filters": Filters(metadata={"app": "shop"})}),
        ("until", {"filters": Filters(until=datetime(2020, 1, 1, tzinfo=UTC))}),
        ("own_agent", {"agent_id": "other"}),
    ],
)
def test_filtered_out(tell, ask, workspace, name, fields):
    publish_policy(workspace=workspace, policy=Policy(agents_share_memories=False), actor="test")
    tell(OBOE, agent_id="mine")
    found = why_not_text(ask(QUESTION, **{"agent_id": "mine", **fields}).trace, "cousin oboe")
    assert (found.verdict, found.evidence) == ("filtered_out", {"filter": name})


def test_below_the_threshold_with_the_numbers(tell, ask):
    tell(OBOE, KETTLE)
    found = why_not_text(ask(QUESTION).trace, "kettle descaled")
    assert found.verdict == "below_threshold" and str(found.evidence["odds"]) in found.explanation


def test_what_the_trace_left_out_is_scored_again_though_it_is_archived_by_now(tell, ask):
    (kettle,) = tell(KETTLE, conversation="old")
    tell(*(f"Cousin number {n} played a tune at the fair." for n in range(70)))
    trace = ask(QUESTION).trace
    editing.archive(memory=kettle, actor="test")
    found = why_not(trace, kettle)
    assert (found.verdict, found.evidence["rescored"]) == ("below_threshold", True)
    assert found.evidence["signals"]["importance"] > 0


@pytest.mark.parametrize("budget", [0, 50, 70])
def test_over_budget_says_how_many_more_tokens_would_have_loaded_it(tell, ask, budget):
    for number, tune in enumerate(["a slow waltz", "a jig at the fair", "the anthem, badly, in the rain"]):
        tell(f"Yesterday my cousin played {tune}.", conversation=str(number))
    found = why_not_text(ask("What did my cousin play?", budget_tokens=budget).trace, "anthem in the rain")
    assert found.verdict == "over_budget"
    assert "anthem" in ask("What did my cousin play?", budget_tokens=budget + found.evidence["more"]).context


def test_a_skill_is_diagnosed_too(candidate, ask):
    assert why_not(ask(ASKS_FOR_A_REFUND).trace, candidate.memory).verdict == "filtered_out"
    release.approve(skill=candidate, canary_percent=100, actor="test")
    assert why_not(ask("Explain photosynthesis").trace, candidate.memory).verdict == "below_threshold"


def test_a_complaint_finds_the_turn_that_it_is_about(tell, ask, complain):
    tell(OBOE)
    asked = ask(QUESTION, budget_tokens=10).trace
    ask("Is it going to rain?")
    answer = complain("cousin oboe")
    assert (answer.diagnosis.verdict, answer.turns[0][0], len(answer.turns)) == ("over_budget", asked, 2)


@pytest.mark.parametrize("text", ["dog Biscuit", "Biscuit"])
def test_a_greeting_is_not_taken_for_the_turn_that_a_complaint_is_about(tell, ask, complain, text):
    tell("My dog is called Biscuit.")
    ask("hello")
    assert complain(text).diagnosis.verdict == "gated"
    ask("What is my dog called?", budget_tokens=10)
    assert [diagnosis.verdict for _, diagnosis in complain(text).turns] == ["over_budget", "gated"]


def test_no_recall_was_made_on_those_days(tell, ask, complain):
    tell(OBOE)
    ask(QUESTION)
    assert complain("cousin oboe", days_ago=5).diagnosis.verdict == "no_recall"


def test_it_was_said_under_another_user_id(tell, complain):
    tell(OBOE, user="Ada")
    found = complain("cousin oboe").diagnosis
    assert (found.verdict, found.evidence) == ("other_user", {"user_id": "Ada", "nearest": []})


def test_the_write_was_refused(api, complain):
    for _ in range(2):
        api.send(
            "messages", {"user_id": "ada", "conversation_id": "c", "messages": [{"role": "human", "content": OBOE}]}
        )
    found = complain("cousin oboe").diagnosis
    assert found.verdict == "write_refused" and "2 writes" in found.explanation and "messages.role" in found.explanation
    assert complain("cousin oboe", user="bob").diagnosis.verdict == "never_said"
