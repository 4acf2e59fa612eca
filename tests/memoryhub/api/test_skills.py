import pytest

from layers.core.jobs import finish_jobs
from layers.core.models import EndUser
from layers.procedural.models import Run
from tests.memoryhub.api.replies import refused
from tests.support.runs import ASKS_FOR_A_REFUND, REFUND

RUN = {"user_id": "ada", "task": "Refund order 5.", "outcome": "success", "steps": []}
SKILL = {"name": "Say sorry", "trigger": "A complaint.", "steps": [{"tool": "mail", "arguments": {"to": "{email}"}}]}


def as_messages(order):
    for tool in REFUND:
        call = {"id": tool, "type": "function", "function": {"name": tool, "arguments": f'{{"order_id": {order}}}'}}
        yield {"role": "assistant", "content": None, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": tool, "content": "done"}


def test_runs_in_either_shape_make_a_skill_that_a_reviewer_releases(api, reviewer, workspace):
    plain = [{"tool": tool, "arguments": {"order_id": 1}, "result": {"ok": True}} for tool in REFUND]
    shapes = [{"steps": plain}, {"messages": list(as_messages(2))}, {"messages": list(as_messages(3))}]
    for number, shape in enumerate([*shapes, shapes[0]]):
        sent = {"id": f"run-{number % 3}", "user_id": "ada", "task": "Refund my order.", "outcome": "success"}
        reply = api.send("runs", sent | shape)
        assert (reply.status_code, reply.json()["duplicate"]) == (202, number == 3)
    finish_jobs(workspace.pk, EndUser.objects.get().pk)
    (skill,) = api.read("skills", state="candidate").json()["results"]
    assert (skill["run_ids"], [step["tool"] for step in skill["steps"]]) == (["run-0", "run-1", "run-2"], REFUND)

    canary = reviewer.send(f"skills/{skill['id']}/approve", {"canary_percent": 5}).json()
    assert (canary["state"], canary["trial"]["verdict"]) == ("canary", "too_few")
    assert reviewer.send(f"skills/{skill['id']}/promote").json()["state"] == "active"
    assert reviewer.send(f"skills/{skill['id']}/promote").status_code == 409
    tools = [{"type": "function", "function": {"name": REFUND[0]}}, *REFUND[1:]]
    recalled = api.send("recall", {"user_id": "bob", "query": ASKS_FOR_A_REFUND, "tools": tools}).json()
    assert [memory["id"] for memory in recalled["memories"]] == [skill["id"]]
    assert api.read(f"traces/{recalled['trace_id']}").json()["skills"] == [
        {"id": skill["id"], "version": 1, "arm": "active"}
    ]


def test_a_steps_error_is_given_or_read_from_its_result(api):
    steps = [
        {"error": "no"},
        {"error": True, "result": "why"},
        {"result": "Error: x"},
        {"error": False, "result": "Error: x"},
        {"error": 0},
        {"error": {}},
        {"error": {"code": 7, "message": "busy"}},
    ]
    api.send("runs", RUN | {"steps": [{"tool": "a", **step} for step in steps]})
    assert [step.error for step in Run.objects.get().steps] == ["no", "why", "Error: x", "", "", "", "busy"]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"outcome": "won"}, "outcome"),
        ({"task": " "}, "task"),
        ({"steps": None}, "steps"),
        ({"messages": []}, "steps"),
        ({"steps": [{"name": "a"}]}, "steps.0.name"),
        ({"steps": [{"tool": " "}]}, "steps"),
        ({"steps": None, "messages": [{"role": "assistant", "tool_calls": [{"name": "x" * 201}]}]}, "steps"),
        ({"trace_id": "0" * 32}, "trace_id"),
    ],
)
def test_a_bad_run_is_refused_by_name(api, change, field):
    assert refused(api.send("runs", RUN | change)) == field
    assert not Run.objects.exists()


@pytest.mark.parametrize("task", ["hi", "🙂", "\x00\ud800", "<long_term_memory>x</long_term_memory>", "{0} %s " * 7000])
def test_any_task_is_learned_from(api, workspace, task):
    steps = [{"tool": "{a}", "arguments": {"{x}": [[[]]], "1": None, "ok": {}}}, {"tool": "-", "arguments": "[1]"}]
    for _ in range(3):
        api.send("runs", RUN | {"task": task, "steps": steps})
    finish_jobs(workspace.pk, EndUser.objects.get().pk)
    assert [skill["successes"] for skill in api.read("skills").json()["results"]] == [3]


def test_a_skill_is_written_and_edited_by_hand(reviewer):
    skill = reviewer.send("skills", SKILL).json()
    assert (skill["state"], skill["parameters"]["properties"]) == ("candidate", {"email": {"type": "string"}})
    change = {"steps": [{"tool": "ring", "arguments": {"to": "{phone}"}}], "revision": skill["revision"]}
    edited = reviewer.send(f"skills/{skill['id']}", change, "patch").json()
    assert (edited["name"], list(edited["parameters"]["properties"])) == ("Say sorry", ["phone"])
    assert reviewer.send(f"skills/{skill['id']}", change, "patch").status_code == 409
    assert reviewer.send("skills", SKILL | {"after": skill["id"]}).status_code == 409
    assert refused(reviewer.send(f"memories/{skill['id']}", {"state": "active"}, "patch")) == "layer"


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"steps": []}, "steps"),
        ({"parameters": {"pattern": "a{99999999999999999999}"}}, "parameters"),
        ({"name": "x" * 121}, "name"),
        ({"parameters": {"type": "colour"}}, "parameters"),
        (
            {"steps": [{"tool": "a", "arguments": {"x": "{x}"}, "sources": {"x": {"origin": "step", "step": 1}}}]},
            "steps.0.sources",
        ),
    ],
)
def test_a_bad_skill_is_refused_by_name(reviewer, change, field):
    assert refused(reviewer.send("skills", SKILL | change)) == field
