import json

from layers.core.models import Feedback, Memory, ReviewItem, Trace
from layers.core.workspaces import ensure_end_user
from layers.semantic.direct_cards import write_card
from layers.semantic.editing import archive
from layers.working.models import Message
from memoryhub.api.mem0 import adding
from services.formats.detection import open_file
from services.recall.replay import replay
from services.recall.traces import inspect
from tests.support.media import image_part, picture, read_files
from tests.support.members import member

ADA = {"user_id": "ada"}
TEA, ROWING = "I love green tea.", "Is rowing hard on the back?"


def test_each_thing_is_shown_once_and_facts_come_first(mem0):
    (tea,) = mem0.add(TEA, **ADA)
    mem0.add(ROWING, **ADA)
    mem0.add(ROWING, **ADA)
    assert [again["id"] for again in mem0.add(TEA, **ADA)] == [tea["id"]]
    assert mem0.texts(**ADA) == [TEA, ROWING]


def test_what_was_replaced_or_updated_is_no_longer_found(mem0):
    (oslo,) = mem0.add("I live in Oslo.", **ADA, run_id="r", metadata={"a": 1})
    path = f"/v1/memories/{oslo['id']}/"
    updated = mem0.call("PUT", path, {"text": "I live in Ghent.", "metadata": {"b": 2}})
    assert (updated["run_id"], updated["metadata"]) == ("r", {"b": 2})
    assert [one["memory"] for one in mem0.search("Do I live in Oslo?", ADA)] == ["I live in Ghent."]
    assert mem0.texts(**ADA, metadata={"a": 1}) == []
    mem0.add("I moved to Porto.", **ADA)
    assert mem0.texts(**ADA) == ["I moved to Porto."]
    assert [change["event"] for change in mem0.call("GET", f"{path}history/")] == ["ADD", "UPDATE", "DELETE"]


def test_a_turn_keeps_what_else_it_said(mem0):
    def turns():
        return mem0.texts(**ADA, categories="conversation")

    turn, _ = mem0.add(f"I live in Oslo. {ROWING}", **ADA)
    mem0.add("I moved to Porto.", **ADA)
    assert turns() == [ROWING]
    assert (turn["id"], ROWING) in [(one["id"], one["memory"]) for one in mem0.search("rowing", ADA)]

    turn, tea = mem0.add(f"{TEA} The printer jammed twice this morning.", **ADA)
    mem0.call("PUT", f"/v1/memories/{tea['id']}/", {"text": "I love coffee."})
    assert turns() == ["The printer jammed twice this morning.", ROWING]

    turn, _ = mem0.add("I am allergic to nuts. The train was late again this morning.", **ADA)
    mem0.call("PUT", f"/v1/memories/{turn['id']}/", {"text": "The bus was late."})
    mem0.add("I used to live in Bergen.", **ADA)
    assert turns()[:2] == ["I used to live in Bergen.", "The bus was late."]


def test_a_turn_is_shown_without_what_was_archived_or_replaced(mem0):
    mem0.add(f"I live in Oslo. I own a red kayak. {ROWING} It rained on us from the first stroke to the last.", **ADA)
    archive(memory=Memory.objects.get(layer="semantic", text__contains="kayak"), actor="rita")
    assert mem0.texts(**ADA, keywords="kayak") == []
    mem0.add("I moved to Porto.", **ADA)
    found = [one["memory"] for one in mem0.search("my kayak in Oslo, and rowing", ADA, threshold=0)]
    for texts in (found, mem0.texts(**ADA), mem0.texts(**ADA, NOT={"keywords": "kayak"})):
        assert [word in " ".join(texts) for word in ("kayak", "Oslo", "rowing", "Porto")] == [False, False, True, True]


def test_what_was_imported_from_mem0_is_found_by_its_run_and_category(mem0, workspace, tmp_path):
    path = tmp_path / "mem0.json"
    path.write_text(json.dumps({"results": [{"id": "1", "memory": TEA, **ADA, "run_id": "r", "categories": ["food"]}]}))
    with open_file(path, zone=workspace.zone) as file:
        (note,) = file
    write_card(
        end_user=ensure_end_user(workspace=workspace, **ADA), text=note.text, metadata=note.metadata, actor="test"
    )
    assert mem0.texts(**ADA, run_id="r", categories={"in": ["food"]}) == [TEA]


def test_what_was_deleted_can_be_added_again(mem0):
    (tea,) = mem0.add(TEA, **ADA)
    mem0.call("DELETE", f"/v1/memories/{tea['id']}/")
    assert mem0.texts(**ADA) == []
    mem0.add(TEA, **ADA)
    assert mem0.texts(**ADA) == [TEA]


def test_a_fact_said_to_two_agents_is_found_under_each_and_cleared_from_one(mem0):
    mem0.add(TEA, **ADA, agent_id="cook", run_id="r1")
    mem0.add(TEA, **ADA, agent_id="coach", run_id="r2")
    assert mem0.texts(**ADA, agent_id="cook") == mem0.texts(**ADA, agent_id="coach") == mem0.texts(**ADA) == [TEA]
    mem0.call("DELETE", "/v1/memories/", filters={"AND": [ADA, {"agent_id": "cook"}]})
    assert (mem0.texts(**ADA, agent_id="cook"), mem0.texts(**ADA, agent_id="coach")) == ([], [TEA])
    assert list(Message.objects.values_list("agent_id", flat=True)) == ["coach"]


def test_a_delete_without_a_plain_scope_deletes_nothing(mem0):
    mem0.add(TEA, **ADA, infer=False)
    vague = ["", "{}", "None", "{'user_id':", "[" * 900, {"user_id": "*"}, {"user_id": None}, {"AND": []}]
    vague += [{"OR": [ADA]}, {**ADA, "metadata": {"a": 1}}, {"AND": [ADA, {"user_id": "bob"}]}, {**ADA, "run_id": ""}]
    queries = [{}, {"user_id": ""}, {"user_id": "*"}, {"user": "ada"}, {**ADA, "metadata": "{}"}]
    for query in [*queries, *({"filters": filters} for filters in vague)]:
        assert mem0.refusal("DELETE", "/v1/memories/", **query)
    assert mem0.texts(**ADA) == [TEA]


def test_what_is_added_for_no_user_reaches_no_user(mem0, ask):
    (kept,) = mem0.add(TEA, run_id="anonymous")
    assert (kept["user_id"], kept["run_id"]) == (None, "anonymous")
    assert not ask("Do I love green tea?").memories
    assert mem0.texts(user_id="*") == []
    assert [one["id"] for one in mem0.call("GET", "/v1/entities/")["results"]] == ["run:anonymous"]


def test_a_batch_with_one_unknown_id_changes_nothing(mem0):
    (tea,) = mem0.add(TEA, **ADA, infer=False)
    reply = mem0.send("DELETE", "/v1/batch/", {"memories": [{"memory_id": tea["id"]}, {"memory_id": "nope"}]})
    assert (reply.status_code, reply.json()["detail"][:10]) == (404, "memories.1")
    edits = [{"memory_id": tea["id"], "text": "Coffee."}, {"memory_id": tea["id"], "metadata": {"mem0_run_id": "x"}}]
    assert "mem0_run_id" in mem0.refusal("PUT", "/v1/batch/", {"memories": edits})
    assert mem0.texts(**ADA) == [TEA]


def test_a_batch_that_is_too_large_or_slow_changes_nothing(mem0, monkeypatch):
    listed = [{"memory_id": mem0.add(text, **ADA, infer=False)[0]["id"]} for text in (TEA, ROWING)]
    assert "100 memories at most" in mem0.refusal("DELETE", "/v1/batch/", {"memories": listed * 51})
    monkeypatch.setattr("memoryhub.api.mem0.memories.BATCH_SECONDS", 0)
    assert "1 of these 2" in mem0.refusal("DELETE", "/v1/batch/", {"memories": listed})
    assert mem0.texts(**ADA) == [ROWING, TEA]


def test_an_image_is_pending_until_it_is_read_and_a_link_or_document_is_named(mem0, monkeypatch, settings, tmp_path):
    def body(content):
        return {"messages": [{"role": "user", "content": content}], "async_mode": True, **ADA}

    settings.MEDIA_ROOT = tmp_path
    monkeypatch.setattr("services.media.transcribing._writing", lambda media: ("ocr:scripted", "Locker 52"))
    event = f"/v1/event/{mem0.call('POST', '/v3/memories/add/', body(image_part(picture())))['event_id']}/"
    mem0.add("Hello!", **ADA)
    assert mem0.call("GET", event)["status"] == "PENDING"
    read_files()
    done = mem0.call("GET", event)
    assert (done["status"], [one["memory"] for one in done["results"]]) == (
        "SUCCEEDED",
        ["Text in an image → Locker 52"],
    )

    link = body({"type": "image_url", "image_url": {"url": "https://photos.invalid/a.png"}})
    assert "never fetches" in mem0.call("POST", "/v3/memories/add/", link)["media_skipped"][0]["reason"]
    assert "`pdf_url`" in mem0.refusal("POST", "/v3/memories/add/", body({"type": "pdf_url", "pdf_url": {}}))


def test_parallel_tool_results_are_added_one_by_one_at_the_time_given(mem0):
    results = [
        {"type": "tool_result", "tool_use_id": name, "content": "Full.", "is_error": name == "b"} for name in "ab"
    ]
    messages = [{"role": "user", "content": [*results, {"type": "document"}]}]
    reply = mem0.call("POST", "/v3/memories/add/", {"messages": messages, "async_mode": True, "timestamp": 1e9, **ADA})
    assert [one["type"] for one in reply["unread"]] == ["document"]
    stored = Message.objects.filter(role="tool", at__year=2001).order_by("position")
    assert list(stored.values_list("tool_call_id", "text")) == [("a", "Full."), ("b", "Error: Full.")]


def test_a_search_leaves_a_trace_that_takes_its_feedback(mem0, workspace):
    mem0.add(TEA, **ADA, agent_id="cook")
    mem0.add(ROWING, **ADA, agent_id="cook")
    (found,) = mem0.search("What tea do I like?", {**ADA, "agent_id": "cook"}, top_k=1, threshold=0)
    trace = Trace.objects.get(pk=found["trace_id"])
    assert [one.outcome for one in inspect(trace).candidates] == ["loaded", "past_limit"]
    assert (inspect(trace).exact, trace.filters) == (True, {"filter": {"agent_id": "cook"}})
    assert replay(trace).after.trace.loaded == trace.loaded
    viewer = member("vic", {workspace: "viewer"})
    assert TEA in viewer.get(f"/console/turns/{trace.pk}/").text
    assert "The replay is a recall" in viewer.get(f"/console/turns/{trace.pk}/replay/").text

    mem0.call("POST", "/v1/feedback/", {"memory_id": found["id"], "feedback": "VERY_NEGATIVE"})
    assert (Feedback.objects.get().trace, ReviewItem.objects.get().state) == (trace, "open")
    mem0.call("POST", "/v1/feedback/", {"memory_id": found["id"], "feedback": None})
    assert (Feedback.objects.count(), ReviewItem.objects.get().state) == (0, "moot")


def test_a_search_of_many_users_ranks_for_the_nearest(mem0, monkeypatch):
    monkeypatch.setattr("memoryhub.api.mem0.search.MOST_USERS", 2)
    for user, text in {"a": ROWING, "b": "The printer is broken.", "c": TEA}.items():
        mem0.add(text, user_id=user, agent_id="bot", infer=False)
    assert [one["user_id"] for one in mem0.search("green tea", {"user_id": "*"}, top_k=1)] == ["c"]


def test_an_add_that_is_not_waited_for_can_be_followed_or_cleared(mem0):
    body = {"messages": [{"role": "user", "content": TEA}], "agent_id": "bot", "async_mode": True, **ADA}
    event = f"/v1/event/{mem0.call('POST', '/v3/memories/add/', body)['event_id']}/"
    assert mem0.call("GET", event)["status"] == "PENDING"
    mem0.call("DELETE", "/v1/memories/", user_id="*", agent_id="bot")
    mem0.add("Hello!", **ADA)
    assert (mem0.call("GET", event)["status"], Memory.objects.count()) == ("SUCCEEDED", 0)


def test_only_a_few_adds_wait_at_once_and_none_is_lost(mem0, monkeypatch):
    work, statuses = adding.sleep, []

    def add_another(seconds=None):
        body = {"messages": [{"role": "user", "content": TEA}], **ADA}
        statuses.append(mem0.call("POST", "/v3/memories/add/", body)["status"])
        work(seconds)

    monkeypatch.setattr(adding, "sleep", add_another)
    add_another()
    assert statuses == ["PENDING", "SUCCEEDED", "SUCCEEDED", "SUCCEEDED"]
    assert Message.objects.filter(job__state="done").count() == 4


def test_deerflow_s_requests(mem0):
    """It sends the whole thread each time, and puts the first eight listed memories in its prompt."""
    startup = {"filters": {"user_id": "__deerflow_startup_check__"}}
    assert mem0.call("POST", "/v3/memories/", startup, page=1, page_size=1)["results"] == []
    thread, bucket = [], {"AND": [ADA, {"agent_id": "lead"}]}
    for said, reply in [(TEA, "Sencha is a fine one to try."), (ROWING, "That sounds like hard work for the arms.")]:
        thread += [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]
        mem0.call("POST", "/v3/memories/add/", {"messages": thread, **ADA, "agent_id": "lead", "run_id": "t"})
    pages = [mem0.call("POST", "/v3/memories/", {"filters": bucket}, page=page, page_size=2) for page in (1, 2)]
    assert [one["memory"] for one in pages[0]["results"]] == [TEA, ROWING]
    assert [(page["count"], bool(page["next"])) for page in pages] == [(4, True), (4, False)]
    liked = {"AND": [*bucket["AND"], {"categories": {"contains": "preference"}}]}
    assert [one["memory"] for one in mem0.search("drinks", liked, top_k=5, threshold=0.1)] == [TEA]
    mem0.call("DELETE", "/v1/memories/", user_id="ada", agent_id="lead")
    assert not Memory.objects.exists()


def test_encrypted_memories_are_shown_like_any_other(mem0, post):
    post(f"I live in Oslo. {ROWING} It rained on us from the first stroke to the last.", sensitivity="high")
    post("I moved to Porto.", sensitivity="high")
    mem0.add("Hello!", **ADA)
    assert [text[:14] for text in mem0.texts(**ADA)] == ["I moved to Por", ROWING[:14]]
    assert mem0.search("Where do I live?", ADA)[0]["memory"] == "I moved to Porto."
