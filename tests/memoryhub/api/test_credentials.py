import json

from layers.core import reviews
from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, ReviewItem
from layers.core.policy_drafts import publish_changes
from layers.procedural.models import Skill
from layers.working.models import Message
from tests.memoryhub.api.replies import ok
from tests.support.tables import tables_holding

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
ADA = {"user_id": "ada"}
TALK = ADA | {"conversation_id": "c"}


def test_a_credential_sent_through_any_write_route_reaches_no_table(workspace, reviewer, tell):
    def send(path, body, method="post"):
        answer = reviewer.send(path, body, method)
        assert answer.status_code < 300, (path, answer.text)
        assert tables_holding(SECRET[4:]) == [], path
        return answer.json()

    said, held = f"My deploy token for the orchard is {SECRET}.", {"note": [SECRET]}
    why = {"reason": said}
    call = {"id": "call-1", "function": {"name": "deploy", "arguments": {"with": SECRET}}}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call-1", "content": json.dumps(held)},
        {"role": "user", "content": [{"type": "text", "text": said}, {"type": "file", "file": {"url": SECRET}}]},
    ]
    send("messages", TALK | {"messages": messages, "metadata": held})
    assert send("messages", TALK | {"messages": messages})["duplicates"] == 3
    (stored,) = Message.objects.get(position=0).tool_calls
    assert stored["id"] == "call-1" and list(json.loads(stored["function"]["arguments"])) == ["with"]
    step = {"tool": "deploy", "arguments": held, "result": said, "error": said}
    send("runs", ADA | {"task": said, "outcome": "failure", "steps": [step], "metadata": held})
    send("runs", ADA | {"task": "Deploy it.", "outcome": "success", "messages": messages[::-1]})
    finish_jobs(workspace.pk, EndUser.objects.get().pk)
    send("conversation/scratchpad", TALK | {"values": held})

    prompt = send("context", TALK | {"query": said})["messages"]
    assert [
        one["content"].rpartition("\n\n")[2] for one in prompt if one["role"] == "user" and "orchard" in one["content"]
    ] == [f"{said} [file left out]"]
    trace = send("recall", ADA | {"query": said, "filters": {"metadata": held}, "facts": held})["trace_id"]

    card = send("memories", ADA | {"text": said, "metadata": held})
    for change in ({"text": f"I keep {SECRET} safe."}, {"metadata": held}, {"pinned": True}, {"state": "archived"}):
        send(f"memories/{card['id']}", change | why, "patch")
    send(f"memories/{card['id']}", {"state": "active"} | why, "patch")
    (episode,) = tell("The boiler was serviced.", conversation="d")
    send(f"memories/{episode.pk}", {"text": said} | why, "patch")
    send("golden-questions", ADA | {"query": said, "should": [card["id"]]})
    send("golden-questions", {"trace_id": trace, "should": [card["id"]]})

    send("attributes/password", {"many": False, "description": said}, "put")
    for value in (SECRET, "hunter2!Zq9"):
        send("attributes/password/values", ADA | {"value": value, "metadata": held})
    assert tables_holding("hunter2") == []
    shared = send("memories", {"scope": "workspace", "text": said, "metadata": held})
    send(f"memories/{shared['id']}", {"text": f"Ours is {SECRET}."}, "patch")
    rule = send("knowledge", {"kind": "rule", "action": said, "condition": {"plan": [SECRET]}, "metadata": held})
    send(f"knowledge/{rule['id']}", {"when": said} | why, "patch")

    tell("My birthday is on 3 May.", "My birthday is on 9 October.", conversation="e")
    item = ReviewItem.objects.filter(kind="conflict", state="open").latest("pk")
    reviews.annotate(item=item, note=said, actor="rita")
    send(f"conflicts/{item.pk}/resolve", {"keep": [str(item.memory_id)]} | why)

    steps = [{"tool": "log_in", "arguments": {"password": "{password}", "with": SECRET}, "note": said}]
    skill = send("skills", {"name": "Deploy", "trigger": said, "steps": steps, "instructions": said})["id"]
    assert Skill.objects.get(pk=skill).content.steps[0].arguments["password"] == "{password}"
    send(f"skills/{skill}", {"cautions": [said]} | why, "patch")
    for move in ("approve", "promote", "rollback"):
        send(f"skills/{skill}/{move}", why)
    send("policy/rollback", {"version": 1, "live_version": published(workspace, said)} | why)
    assert len(tables_holding("orchard")) >= 12


def published(workspace, reason):
    return publish_changes(workspace=workspace, changes={"spot_check_size": 3}, reason=reason, actor="rita").version


def test_medium_masks_identifiers_and_alters_no_id(api, workspace):
    email = "ada.lovelace@example.org"
    message = {
        "role": "user",
        "id": email,
        "name": email,
        "content": "Write to quill.feather@example.org or call 13812345678.",
    }
    body = {"user_id": email, "conversation_id": email}
    api.send("messages", body | {"messages": [message], "sensitivity": "medium"})
    finish_jobs(workspace.pk, EndUser.objects.get(external_id=email).pk)
    prompt = ok(api.send("context", body | {"query": message["content"]}))["messages"]
    assert prompt == [{"role": "user", "content": message["content"]}]
    (stored,) = ok(api.read("messages", **body))["results"]
    assert (stored["id"], stored["speaker"], stored["sensitivity"]) == (email, email, "medium")
    assert tables_holding("quill.feather") == tables_holding("13812345678") == []


def test_a_password_sent_alone_reaches_no_table_however_it_is_posted_or_retried(api):
    question = {"role": "assistant", "content": "What is the password for the orchard's router?"}
    answer = {"role": "user", "content": "Vx81mqPe"}
    reply = {"role": "assistant", "content": "That worked. What is your order number?"}

    def post(conversation, *messages):
        return api.send("messages", ADA | {"conversation_id": conversation, "messages": messages}).json()

    post("whole", question, answer, reply)
    post("c", question)
    ok(api.send("recall", TALK | {"query": answer["content"]}))
    assert [post("c", answer)["accepted"] for _ in range(2)] == [1, 0]
    prompt = ok(api.send("context", TALK | {"query": answer["content"]}))["messages"]
    assert [one["content"] for one in prompt if one["role"] == "user"] == [answer["content"]]
    assert [post("c", answer, reply)["accepted"] for _ in range(2)] == [1, 0]
    post("c", {"role": "user", "content": "FH20418"}, {"role": "assistant", "content": "Found it."})

    assert tables_holding(answer["content"]) == []
    said = Message.objects.filter(conversation__external_id="c", role="user").order_by("position")
    assert [message.text for message in said] == ["[password removed]", "FH20418"]
