"""Every method of the client, on a real hub. Answers are checked against their declared types."""

from datetime import UTC, datetime
from typing import is_typeddict

import pytest
from pydantic import create_model

from memoryhub_client import AsyncClient, NotFound, Refused, results
from tests.support.chat import run_apart

SAID = [{"role": "user", "content": "My sister teaches the cello.", "at": datetime(2025, 3, 1, tzinfo=UTC)}]


def typed(shape, answer):
    model_of(shape).model_validate(answer, strict=True)
    return answer


def model_of(shape):
    """Pydantic reads no `typing.TypedDict` before Python 3.12, so those in a list are only checked to be a list."""
    fields = {
        name: model_of(kind) if is_typeddict(kind) else list if "results." in str(kind) else kind
        for name, kind in shape.__annotations__.items()
    }
    return create_model(shape.__name__, **{name: (kind, ...) for name, kind in fields.items()})


def test_what_was_said_is_recalled_and_explained(hub_client):
    hub, query = hub_client, "What does my sister teach?"
    receipt = typed(results.Receipt, hub.add_messages(SAID, user_id="ada", conversation_id="c"))
    hub.wait(receipt)
    assert typed(results.Job, hub.job(receipt["job_id"]))["state"] == "done"
    recalled = typed(results.Recalled, hub.recall(query, user_id="ada", budget_tokens=500))
    trace_id, memory = recalled["trace_id"], typed(results.ScoredMemory, recalled["memories"][0])
    assert "cello" in recalled["context"] and memory["said_on"] == "2025-03-01"
    assert "cello" in hub.search(query, user_id="ada", limit=1)[0]["text"]
    assert hub.search(query, user_id="ada", filters={"since": datetime.now(UTC)}) == []
    assert "cello" in typed(results.Context, hub.context(query, user_id="ada", system="Hi."))["messages"][-1]["content"]
    assert typed(results.Candidate, typed(results.Trace, hub.trace(trace_id))["candidates"][0])["signals"]
    assert typed(results.Diagnosis, hub.why_not(trace_id, memory_id=memory["id"]))["verdict"] == "loaded"
    hub.feedback(trace_id, memory["id"], "helpful")
    assert hub.memories(user_id="ada", since=datetime.now(UTC)) == []
    assert hub.erase_user("ada") and hub.memories(user_id="ada") == []


def test_a_card_is_written_corrected_and_deleted_without_blocking(hub_client):
    async def edit():
        async with AsyncClient() as hub:
            card = typed(results.Memory, await hub.add_memory("我对花生过敏。", user_id="李 & co/1"))
            await hub.update_memory(card["id"], text="我对核桃过敏。", version=card["version"])
            assert typed(results.Revision, (await hub.history(card["id"]))[0])["text"] == "我对核桃过敏。"
            assert [one["id"] for one in await hub.memories(user_id="李 & co/1", limit=5)] == [card["id"]]
            assert await hub.delete_memory(card["id"])
            with pytest.raises(NotFound):
                await hub.memory(card["id"])

    run_apart(edit())


def test_a_conflict_is_settled(hub_client):
    hub_client.add_memory("I live in Oslo.", user_id="ada")
    other = hub_client.add_memory("I keep bees.", user_id="ada")
    hub_client.update_memory(other["id"], text="I live in Lima.")
    [conflict] = hub_client.conflicts(user_id="ada")
    hub_client.resolve_conflict(typed(results.Conflict, conflict)["id"], keep=[other["id"]])
    assert [memory["text"] for memory in hub_client.memories(user_id="ada")] == ["I live in Lima."]


def test_runs_become_a_skill_that_is_released_and_withdrawn(hub_client):
    hub = hub_client
    for n in range(3):
        steps = [{"tool": tool, "arguments": {"order_id": f"104{n}"}} for tool in ("get_order", "refund_order")]
        receipt = hub.report_run(f"Please refund order 104{n}.", user_id=f"u{n}", outcome="success", steps=steps)
        hub.wait(typed(results.RunReceipt, receipt))
    skill_id = typed(results.Skill, hub.skills(state="candidate")[0])["id"]
    assert hub.approve_skill(skill_id, canary_percent=10)["state"] == "canary"
    assert hub.promote_skill(skill_id)["state"] == "active"
    assert hub.roll_back_skill(skill_id)["state"] == "retired"
    hub.request("POST", f"/skills/{skill_id}/reopen", json={})
    assert hub.reject_skill(skill_id, reason="Too bold.")["state"] == "rejected"


def test_a_refusal_carries_the_hubs_cause(hub_client):
    with pytest.raises(Refused, match=r"messages\.0\.role: .*robot") as raised:
        hub_client.add_messages([{"role": "robot", "content": "Hello"}], user_id="ada", conversation_id="c")
    assert (raised.value.status, raised.value.code, raised.value.field) == (400, "invalid_choice", "messages.0.role")
