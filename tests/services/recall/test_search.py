from datetime import UTC, datetime

import pytest

from layers.core.models import EndUser, Memory, Passage, Trace, Usage
from layers.core.policy import Policy, publish_policy
from layers.core.workspaces import ensure_workspace
from layers.semantic.knowledge import write_knowledge
from services.recall import candidates, vector_search
from services.recall.ranking import measure
from services.recall.request import Ask, Stopwatch

CHORES = [f"I sorted box number {n} in the garage." for n in range(12)]


@pytest.fixture(autouse=True, params=["scanned", "surveyed"])
def either_way(request, monkeypatch):
    """Every test holds for a user so large that their memories are shortlisted first."""
    if request.param == "surveyed":
        monkeypatch.setattr(vector_search, "LARGE_FROM", 0)


def on(month, day):
    return datetime(2025, month, day, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("fact", "query"),
    [
        ("My parrot is called Biscuit.", "What is the name of my pet bird?"),
        ("The ticket is ZQ-4471.", "zq-4471"),
        ("我对花生过敏。", "我对什么过敏？"),
        ("我妹妹在成都学兽医。", "What does my younger sister study?"),
    ],
)
def test_a_fact_is_found_by_meaning_or_keyword_in_either_language(tell, find, fact, query):
    tell(*CHORES[:6], fact, *CHORES[6:])
    assert find(query)[0] == fact


def test_the_dates_that_a_query_names_pick_between_like_memories(tell, find):
    tell({"text": "I went hiking at the lake yesterday.", "at": on(3, 1)}, conversation="1")
    tell({"text": "I went hiking in the forest yesterday.", "at": on(6, 11)}, conversation="2")
    assert "lake" in find("Where did I go hiking in February?", at=on(6, 20))[0]
    assert "forest" in find("Where did I go hiking last week?", at=on(6, 20))[0]


def test_what_was_said_or_done_in_a_named_period_is_scored_however_unlike_the_query(monkeypatch, workspace, tell):
    monkeypatch.setattr(vector_search, "SHORTLIST", 3)
    monkeypatch.setattr(candidates, "BY_MEANING", 3)
    tell(*({"text": chore, "at": on(5, 1)} for chore in CHORES), conversation="1")
    tell(*({"text": chore, "at": on(4, 2)} for chore in CHORES[:6]), conversation="4")
    for day in (on(1, 10), on(4, 10)):
        tell({"text": "I like jazz.", "at": day}, conversation=str(day))
    said_again = Memory.objects.get(layer="semantic", text__contains="jazz")
    (done,) = tell({"text": "The dentist pulled a tooth yesterday.", "at": on(3, 1)}, conversation="2")
    (said,) = tell({"text": "The choir sounded thin.", "at": on(4, 30)}, conversation="3")

    def scored(month):
        ask = Ask(workspace=workspace, user_id="ada", query=f"Which box did I sort in {month}?", at=on(6, 20))
        rows = measure(ask, said.end_user, Policy(), Stopwatch()).pool.rows
        return {row.memory_id for row in rows} & {done.pk, said.pk, said_again.pk}

    assert (scored("January"), scored("February"), scored("April")) == (set(), {done.pk}, {said.pk, said_again.pk})


def test_a_named_speaker_outranks_the_one_who_addresses_them(tell, find):
    tell({"name": "Ivo", "text": "Mara, I play the oboe."}, {"name": "Mara", "text": "I play the harp."})
    assert find("What does Mara play?")[0] == "I play the harp."


def test_an_answer_is_found_through_its_question(tell, find):
    tell(*CHORES, {"role": "assistant", "text": "What is your favourite film?"}, "Stalker, without a doubt.")
    assert "Stalker, without a doubt." in find("What is my favourite film?", limit=2, layers=["episodic"])


def test_the_assistants_words_lead_only_when_they_are_asked_for(tell, find):
    advice = "For a fine cello, try the Larsen strings."
    tell("My cello needs new strings.", {"role": "assistant", "text": advice})
    assert find("What does my cello need?")[0] != advice
    assert find("Which strings did you recommend for the cello?")[0] == advice


def test_an_old_answer_beats_a_recent_bystander(tell, find):
    tell({"text": "My blood type is AB negative.", "at": datetime(2015, 1, 1, tzinfo=UTC)}, conversation="old")
    tell("Those blood oranges were delicious.")
    assert "AB negative" in find("What is my blood type?")[0]


def test_users_and_workspaces_stay_apart(tell, find):
    users = ["kim", "Kim", "kim ", "%"]
    for number, user in enumerate(users):
        tell(f"My locker is number 7{number}.", user=user)
    tell("My locker is number 99.", user="kim", workspace=ensure_workspace(name="other", actor="test"))
    assert [find("locker", user=user) for user in users] == [[f"My locker is number 7{n}."] for n in range(4)]


def test_archived_memories_are_found_only_on_request(tell, find):
    tell("I used to keep bees.")
    Memory.objects.update(state="archived")
    Passage.objects.update(state="archived")
    assert find("bees") == []
    assert "I used to keep bees." in find("bees", include_archived=True)


def test_a_policy_can_keep_agents_apart(workspace, tell, find):
    tell("My loan number is 55.", agent_id="bank", conversation="1")
    tell("My shoe size is 44.", agent_id="shop", conversation="2")
    assert "My loan number is 55." in find("loan", agent_id="shop")
    publish_policy(workspace=workspace, policy=Policy(agents_share_memories=False), actor="test")
    assert set(find("loan", agent_id="shop")) == {"My shoe size is 44."}


def test_a_search_leaves_nothing_behind(tell, find):
    tell("I keep bees.")
    assert find("bees")
    assert find("bees", user="stranger") == []
    assert (Trace.objects.count(), Usage.objects.count(), EndUser.objects.count()) == (0, 0, 1)


def test_a_newcomer_is_scored_against_the_workspaces_knowledge(workspace):
    for text in CHORES[:4]:
        write_knowledge(workspace=workspace, content=text, actor="test")
    measured = measure(Ask(workspace=workspace, user_id="new", query="garage boxes"), None, Policy(), Stopwatch())
    cosines = [row.cosine for row in measured.pool.rows]
    assert len(cosines) == 4
    assert measured.pool.mean_cosine == pytest.approx(sum(cosines) / 4)
