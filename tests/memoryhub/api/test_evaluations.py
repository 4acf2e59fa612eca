from layers.core.jobs import finish_jobs
from layers.semantic import editing
from tests.memoryhub.api.replies import ok, refused

KEY, QUESTION = "The spare key is under the blue flowerpot.", "Where is the spare key?"


def test_a_question_is_added_from_words_or_from_a_turn_and_deleted(reviewer, tell, ask):
    (key,) = tell({"id": "m1", "text": KEY})
    added = ok(reviewer.send("golden-questions", {"user_id": "ada", "query": QUESTION, "should": ["m1"]}))
    assert added["answers"][0]["message"] == {"conversation_id": "c", "message_id": "m1"}
    again = {"trace_id": str(ask(QUESTION).trace.pk), "should": [str(key.pk)]}
    assert ok(reviewer.send("golden-questions", again))["id"] == added["id"]
    (listed,) = ok(reviewer.read("golden-questions", user_id="ada", set="default"))["results"]
    assert [one["text"] for one in listed["answers"]] == [KEY, KEY]
    assert refused(reviewer.send("golden-questions", again | {"query": "Why?"})) == "query"
    assert refused(reviewer.send("golden-questions", again | {"should": ["m9"]})) == "should"
    assert reviewer.send(f"golden-questions/{added['id']}", method="delete").status_code == 204
    assert refused(reviewer.send("evaluations")) == "workspace"


def test_an_imported_sheet_is_evaluated_and_a_loss_is_explained(workspace, reviewer, tell):
    def evaluated(**body):
        started = reviewer.send("evaluations", body)
        assert (started.status_code, started.json()["state"]) == (202, "queued")
        finish_jobs(workspace.pk, None)
        return ok(reviewer.read(f"evaluations/{started.json()['id']}"))

    (key,) = tell(KEY)
    report = ok(reviewer.send("golden-questions/import", {"text": f"user,query,should\nada,{QUESTION},{KEY}\neve,?,x"}))
    assert (report["added"], report["skipped"][0]["row"]) == (1, 3)
    first = evaluated()
    assert (first["figures"]["in_prompt"]["value"], first["comparison"], first["alert"]) == (1, None, None)
    assert ok(reviewer.read(f"evaluations/{first['id']}/results"))["results"][0]["answers"][0]["verdict"] is None
    trial = evaluated(policy={"budget": {"episodic": 1, "semantic": 1, "procedural": 1}})
    assert (trial["trial"], trial["alert"], trial["comparison"]["differences"]["in_prompt"]["change"]) == (
        True,
        None,
        -1,
    )
    editing.archive(memory=key, actor="test")
    fallen = evaluated()
    (result,) = ok(reviewer.read(f"evaluations/{fallen['id']}/results"))["results"]
    assert (fallen["comparison"]["worse"], result["answers"][0]["verdict"]) == ([result["question_id"]], "forgotten")
    assert ok(reviewer.send(f"evaluations/{fallen['id']}/acknowledge"))["alert"]["acknowledged_at"]
    assert len(ok(reviewer.read("evaluations"))["results"]) == 3
