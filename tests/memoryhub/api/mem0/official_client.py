"""Run by mem0's own Python, with a hub's address and a key: each call of the client, as its user would make it."""

import asyncio
import sys

from mem0 import AsyncMemoryClient, MemoryClient
from mem0.client.types import AddMemoryOptions, DeleteAllMemoryOptions
from mem0.exceptions import MemoryNotFoundError, ValidationError

HOST, KEY = sys.argv[1:]
ADA = {"user_id": "ada/1 é"}


def texts(answer):
    return [one["memory"] for one in answer["results"]]


def raised(kind, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        return str(error)
    raise AssertionError(f"{call.__name__} raised nothing")


def settled(client, added):
    """A busy machine may outlast the few seconds that `add` waits."""
    while added["status"] == "PENDING":
        added = client.client.get(f"/v1/event/{added['event_id']}/").json()
    return added


def one_memory(client):
    (added,) = settled(client, client.add("I am allergic to peanuts.", **ADA, metadata={"topic": "food"}))["results"]
    (found,) = client.search("What am I allergic to?", filters=ADA, top_k=1)["results"]
    assert found["id"] == added["id"]
    assert 0.1 <= found["score"] <= 1
    assert client.get(found["id"])["metadata"] == {"topic": "food"}
    assert client.feedback(found["id"], "positive", "It was right.")["feedback"] == "POSITIVE"
    assert client.update(found["id"], text="I am allergic to walnuts.")["memory"] == "I am allergic to walnuts."
    assert [change["event"] for change in client.history(found["id"])] == ["ADD", "UPDATE"]
    client.delete(found["id"], delete_linked=True)
    raised(MemoryNotFoundError, client.get, found["id"])


def batches(client):
    notes = [{"role": "user", "content": text} for text in ("Likes jazz", "喜欢喝乌龙茶", "Has a cat")]
    ids = [one["id"] for one in client.add(notes, AddMemoryOptions(filters=ADA, infer=False))["results"]]
    assert texts(client.search("喜欢喝什么茶", filters=ADA, top_k=1)) == ["喜欢喝乌龙茶"]
    assert texts(client.get_all(filters=ADA, page=2, page_size=2)) == ["Likes jazz"]
    client.batch_update([{"memory_id": ids[0], "text": "Likes opera"}])
    client.batch_delete([{"memory_id": pk} for pk in ids[1:]])
    assert texts(client.get_all(filters=ADA)) == ["Likes opera"]


def entities(client):
    client.add("Answers in French", agent_id="tutor", infer=False)
    client.add("Wants a window seat", user_id="bob", run_id="trip", infer=False)
    assert {one["name"] for one in client.users()["results"]} == {ADA["user_id"], "tutor", "bob", "trip"}
    raised(ValidationError, client.delete_all)
    client.delete_all(run_id="trip")
    assert texts(client.get_all(filters={"user_id": "bob"})) == ["Wants a window seat"]
    client.delete_all(DeleteAllMemoryOptions(filters={"user_id": "*", "run_id": "trip"}))
    client.delete_users(**ADA)
    assert [one["name"] for one in client.users()["results"]] == ["tutor"]
    client.reset()
    assert client.users()["count"] == 0


def refusals(client):
    assert "unknown or revoked" in raised(ValueError, MemoryClient, api_key="wrong", host=HOST)
    assert "custom_categories" in raised(ValidationError, client.add, "Hi", **ADA, custom_categories=[{"a": "b"}])
    assert "does not support" in raised(ValidationError, client.project.get)


async def asynchronously():
    async with AsyncMemoryClient(api_key=KEY, host=HOST) as client:
        await client.add("Plays the cello", user_id="cy", infer=False)
        assert texts(await client.search("instrument", filters={"user_id": "cy"})) == ["Plays the cello"]
        await client.delete_all(user_id="cy")
        assert texts(await client.get_all(filters={"user_id": "cy"})) == []


for scene in (one_memory, batches, entities, refusals):
    scene(MemoryClient(api_key=KEY, host=HOST))
asyncio.run(asynchronously())
