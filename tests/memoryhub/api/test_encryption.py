from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.display import url_of
from layers.core.embeddings import text_digest
from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Memory, Passage, ReviewItem, Trace
from layers.core.policy_drafts import publish_changes
from layers.episodic.models import Episode
from layers.procedural.models import Run
from layers.semantic import editing
from layers.semantic.models import Card, Entity, Evidence, Relation
from layers.semantic.rebuilding import reextract
from layers.working.models import Message
from services.writing import spot_checks
from services.writing.distilling import queue_distillation
from tests.memoryhub.api.replies import ok
from tests.support.llm import refine
from tests.support.tables import tables_holding

ADA, HIGH = {"user_id": "ada"}, {"sensitivity": "high"}
TALK = ADA | {"conversation_id": "c"}
WORDS = [
    *[
        "tromsø",
        "ghent",
        "quillfeather",
        "marisol",
        "epilepsy",
        "lamotrigine",
        "swimming",
        "fetch_chart",
        "tuberculosis",
    ],
    *["糖尿病", "成都", "杭州", "胰岛素"],
]


def leaks(words=WORDS):
    return {word: tables for word in words if (tables := tables_holding(word))}


def current_cards(user="ada"):
    cards = Card.objects.filter(memory__end_user__external_id=user, memory__state="active")
    return {card.memory.text: card for card in cards.select_related("memory")}


def test_high_text_is_used_like_any_other_and_is_in_no_table(workspace, reviewer, tell, post, llm, client):
    def send(path, body, method="post"):
        answer = reviewer.send(path, body, method)
        assert answer.status_code < 300, (path, answer.text)
        for end_user in EndUser.objects.all():
            finish_jobs(workspace.pk, end_user.pk)
        return answer.json()

    def recalled(query, user_id="ada", **fields):
        return send("recall", {"user_id": user_id, "query": query, **fields})["context"]

    call = {"id": "1", "function": {"name": "fetch_chart", "arguments": {"drug": "lamotrigine"}}}
    said = [
        {"role": "user", "content": "I live in Tromsø."},
        {"role": "user", "content": "My sister Marisol works at Quillfeather."},
        {"role": "user", "content": "I was sadly diagnosed with epilepsy yesterday.", "at": "2025-03-01T10:00:00Z"},
        {
            "role": "assistant",
            "content": [{"type": "image_url", "image_url": {"url": "epilepsy.png"}}],
            "tool_calls": [call],
        },
        {"role": "tool", "tool_call_id": "1", "content": "Take 50 mg."},
        {"role": "assistant", "content": "Shall I order more lamotrigine for you?"},
    ]
    send("messages", TALK | HIGH | {"messages": said})
    assert send("messages", TALK | {"messages": said})["accepted"] == 0
    tell("Yes, please.", "I play the cello.", "My budget must stay under 90 euros.", "I own a tandem.")
    tell("我住在成都。", "我有糖尿病，每天打胰岛素。", user="li", **HIGH)
    tell("我搬到杭州了。", user="li", conversation="d", **HIGH)
    tell("I moved to Ghent.", conversation="d", **HIGH)
    for day in (2, 5, 9):
        at = timezone.now() - timedelta(days=day)
        tell({"text": "I went swimming before work again.", "at": at}, conversation=f"day {day}", **HIGH)
    queue_distillation(EndUser.objects.get(external_id="ada"))
    step = {"tool": "fetch_chart", "arguments": {"drug": "lamotrigine"}}
    send("runs", ADA | HIGH | {"task": "Reorder my lamotrigine.", "outcome": "success", "steps": [step]})

    cards = current_cards()
    assert "I moved to Ghent." in cards and "I live in Tromsø." not in cards
    assert cards["I moved to Ghent."].stability == "changed"
    assert any(card.memory.kind == "habit" and card.is_encrypted for card in cards.values())
    assert "我住在成都。" not in current_cards("li")
    assert "Ghent" in recalled("Where do I live?") and "Quillfeather" in recalled("Where does my sister work?")
    assert "epilepsy" in recalled("What was I diagnosed with?")
    assert "杭州" in recalled("我住在哪里？", "li") and "胰岛素" in recalled("我的糖尿病怎么治？", "li", **HIGH)
    assert Memory.objects.get(kind="observation").text.startswith("fetch_chart(")
    assert (Run.objects.get().topic, Run.objects.get().episode.is_encrypted) == (None, True)

    recalled("Is epilepsy curable?", depth="deep", **HIGH)
    recalled("And since when?", conversation_id="d", depth="deep")
    follow_up = Trace.objects.latest("created_at")
    assert "Ghent" in follow_up.rewritten_query and follow_up.is_encrypted and not llm.asked("query")
    prompt = str(send("context", TALK | {"query": "What next?"})["messages"])
    assert "epilepsy" in prompt and "[image left out]" in prompt
    send("conversation/close", TALK)
    assert Memory.objects.get(kind="summary").is_encrypted
    assert reextract(end_user=EndUser.objects.get(external_id="ada"), apply=False, actor="test") == []

    home = cards["I moved to Ghent."].memory
    edited = send(f"memories/{home.pk}", {"text": "I live in old Ghent."}, "patch")
    assert (edited["sensitivity"], edited["card"]["value"]) == ("high", "old Ghent")
    written = send("memories", ADA | HIGH | {"text": "I had tuberculosis as a child."})
    golden = send("golden-questions", ADA | {"query": "Did I have tuberculosis?", "should": [written["id"]]})
    assert golden["query"] == "Did I have tuberculosis?"
    refine()
    assert "cello" in str(llm.requests)
    assert not [word for word in WORDS if word in str(llm.requests).lower()]

    assert leaks() == {} and tables_holding("cello")
    encrypted = Memory.objects.filter(sensitivity="high")
    assert not encrypted.exclude(happened_on=None) and not Passage.objects.filter(memory__in=encrypted).exclude(
        terms=[]
    )
    assert not Episode.objects.filter(memory__in=encrypted).exclude(emotion="", entities=[])
    assert not Card.objects.filter(memory__in=encrypted).exclude(domains=[])
    assert not Relation.objects.filter(card__memory__in=encrypted)
    assert not Entity.objects.filter(cards__memory__in=encrypted, is_user=False)
    guesses = [text_digest(memory.text) for memory in encrypted]
    assert not Passage.objects.filter(digest__in=guesses) and not Evidence.objects.filter(digest__in=guesses)

    client.force_login(User.objects.create_superuser("root"))
    message = Message.objects.get(conversation__external_id="d", conversation__end_user=home.end_user)
    for row in (home, message, message.conversation, home.end_user):
        page = client.get(url_of(row), follow=True).text
        assert "Ghent" in page and "High: encrypted" in page and "\ufdd0" not in page, row
    assert "lamotrigine" in client.get(url_of(Run.objects.get()), follow=True).text
    assert "Ghent" in client.get(url_of(follow_up), follow=True).text

    send(f"memories/{cards['My sister Marisol works at Quillfeather.'].pk}", None, "delete")
    left = [*Memory.objects.all(), *Message.objects.all()]
    assert not [row for row in left if "Quillfeather" in row.text] and leaks() == {}


def test_a_correction_that_turns_high_encrypts_all_that_the_card_was(workspace, api, write):
    publish_changes(workspace=workspace, changes={"privacy": {"health": "high"}}, reason="", actor="test")
    card = write("My sister Marisol lives in Tromsø.")
    assert len(leaks()) == 2
    edited = ok(api.send(f"memories/{card['id']}", {"text": "My sister Marisol has epilepsy."}, "patch"))
    assert edited["sensitivity"] == "high" and leaks() == {}
    assert "Tromsø" in api.read(f"memories/{card['id']}/history").text

    # A later version with the same words is no rewording, so a report on it stands.
    item = ReviewItem.objects.create(
        workspace=workspace, end_user=EndUser.objects.get(), kind="report", memory_id=card["id"]
    )
    editing.pin(memory=item.memory, pinned=True, actor="test")
    spot_checks.decide(item=item, decision=spot_checks.MemoryDecision.KEEP, actor="test")

    assert write("I take lamotrigine.", **HIGH)["id"] == write("I take lamotrigine.")["id"]
    assert write("I love swimming.")["id"] == write("I love swimming.", **HIGH)["id"]
    assert leaks() == {}


@pytest.mark.parametrize(
    ("first", "then", "now"),
    [
        ("My sister lives in Tromsø.", "My sister moved to Ghent.", "My sister moved to Ghent."),
        ("My lamotrigine review is on Friday at 8.", "Make it 9 instead.", "My lamotrigine review is on Friday at 9."),
    ],
)
def test_an_encrypted_card_about_something_else_is_replaced_too(tell, first, then, now):
    tell(first, **HIGH)
    tell(then, sensitivity="normal" if "instead" in then else "high")
    assert list(current_cards()) == [now] and leaks() == {}


def test_a_declared_value_is_encrypted_with_its_key(workspace, reviewer):
    publish_changes(workspace=workspace, changes={"privacy": {"least": "high"}}, reason="", actor="test")
    reviewer.send("attributes/clinic", {"many": False}, "put")
    for value in ("Tromsø", "Ghent"):
        reviewer.send("attributes/clinic/values", ADA | {"value": value})
    assert [one["value"] for one in ok(reviewer.read("attributes/clinic/values", **ADA))["values"]] == ["Ghent"]
    assert leaks() == {} and "public.semantic_card" not in tables_holding("clinic")
    assert reviewer.send("memories", {"scope": "workspace", "text": "We close at five."} | HIGH).status_code == 400


def test_normal_text_needs_no_key(tell, ask):
    with CaptureQueriesContext(connection) as queries:
        tell("I live in Tromsø.", "I moved to Ghent.")
        assert "Ghent" in ask("Where do I live?").context
    assert not [query for query in queries if "core_userkey" in query["sql"]]
