import pytest

from layers.core.models import EndUser, Memory
from layers.semantic.models import Card
from memoryhub.api.serializers import CardSerializer, MemorySerializer
from tests.memoryhub.api.replies import ok, refused, texts


@pytest.fixture
def edit(api):
    return lambda memory, **fields: api.send(f"memories/{memory['id']}", fields, method="patch")


def test_a_card_is_written_at_once_as_the_schema_describes_it(write, find):
    card = write("I am allergic to peanuts.", metadata={"form": 7}, agent_id="nurse", pinned=True)
    assert (card.keys(), card["card"].keys()) == ({*MemorySerializer().fields}, {*CardSerializer().fields})
    assert (card["kind"], card["metadata"], card["agent_id"], card["pinned"]) == (
        "constraint",
        {"form": 7},
        "nurse",
        True,
    )
    assert (card["card"]["attribute"], card["card"]["value"], card["card"]["origin"]) == ("allergy", "peanuts", "app")
    assert find("peanuts") == [card["text"]]


def test_writing_it_again_confirms_the_card_and_leaves_its_pin(write):
    first, again = write("I love figs.", pinned=True), write("I love figs!")
    assert (again["id"], again["pinned"], again["card"]["confirmed"]) == (first["id"], True, True)


def test_only_a_reviewer_writes_or_edits_for_the_whole_workspace(api, reviewer, edit, ask):
    body = {"scope": "workspace", "text": "The shop closes at six."}
    assert api.send("memories", body).status_code == 403
    card = ok(reviewer.send("memories", body))
    assert (card["user_id"], ok(reviewer.send("memories", body))["id"]) == (None, card["id"])
    assert edit(card, pinned=True).status_code == 403
    ok(reviewer.send(f"memories/{card['id']}", {"text": "The shop closes at seven."}, method="patch"))
    assert "seven" in ask("When does the shop close?", user="anyone").context


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"text": "  "}, "text"),
        ({"text": "x" * 2001}, "text"),
        ({"kind": "rule"}, "kind"),
        ({"kind": "dream"}, "kind"),
        ({"scope": "workspace"}, "user_id"),
        ({"user_id": None}, "user_id"),
        ({"user_id": None, "scope": "workspace", "at": "2025-01-01"}, "at"),
        ({"at": "2025-02-01", "valid_until": "2025-01-01"}, "valid_until"),
    ],
)
def test_a_bad_card_is_refused_by_name_and_leaves_nothing(reviewer, fields, name):
    assert refused(reviewer.send("memories", {"user_id": "ada", "text": "I love figs.", **fields})) == name
    assert not EndUser.objects.exists()
    assert not Memory.objects.exists()


def test_an_edit_keeps_the_rest_and_is_in_the_history_with_its_reason(api, write, edit, find):
    card = write("I grow tomatoes.", metadata={"topic": "garden"})
    edited = ok(edit(card, text="I grow peppers.", reason="misheard", version=1))
    assert (edited["version"], edited["metadata"], edited["user_id"]) == (2, {"topic": "garden"}, "ada")
    history = ok(api.read(f"memories/{card['id']}/history"))["results"]
    assert (texts(history), history[0]["reason"]) == (["I grow peppers.", "I grow tomatoes."], "misheard")
    assert find("peppers") == ["I grow peppers."]


def test_an_edit_of_a_stale_version_or_with_one_bad_field_changes_nothing(api, write, edit):
    card = ok(edit(write("I grow tomatoes."), pinned=True))
    assert edit(card, text="I grow peppers.", version=1).status_code == 409
    assert refused(edit(card, state="archived", text=" ")) == "text"
    assert refused(edit(card, state="superseded")) == "state"
    assert edit(card, reason="nothing else").status_code == 400
    assert ok(api.read(f"memories/{card['id']}")) == card


def test_a_card_is_archived_and_restored(write, edit, cards):
    card = write("I love figs.")
    ok(edit(card, state="archived"))
    assert (cards(), texts(cards(state="archived"))) == ([], ["I love figs."])
    assert ok(edit(card, state="active"))["valid_until"] is None
    assert texts(cards()) == ["I love figs."]


def test_an_episode_can_be_edited_too_and_has_no_chain(api, tell, edit):
    episode = {"id": tell("The oak was planted.")[0].pk}
    edited = ok(edit(episode, text="The elm was planted.", metadata={}, pinned=True))
    assert (edited["text"], edited["pinned"], edited["card"]) == ("The elm was planted.", True, None)
    assert ok(api.read(f"memories/{episode['id']}/history"))["chain"] == []


@pytest.fixture
def homes(write):
    moves = [("I live in Oslo.", "2021"), ("I moved to Rome.", "2022"), ("I moved to Lima.", "2023")]
    return [write(text, at=f"{year}-01-01T00:00Z") for text, year in moves]


def test_as_of_gives_what_was_believed_then(homes, cards):
    believed = [texts(cards(as_of=moment)) for moment in ("2020-06-01", "2021-06-01", "2022-01-01", "2024-01-01")]
    assert believed == [[], ["I live in Oslo."], ["I moved to Rome."], ["I moved to Lima."]]
    Card.objects.filter(pk=homes[0]["id"]).update(ending=Card.Ending.MERGED)
    assert cards(as_of="2021-06-01") == []


def test_every_card_of_a_chain_tells_all_of_it(api, homes):
    oslo, rome, lima = (home["id"] for home in homes)
    for pk in (oslo, rome, lima):
        chain = ok(api.read(f"memories/{pk}/history"))["chain"]
        links = [(link["id"], link["ending"], link["replaced_by"]) for link in chain]
        assert links == [(lima, None, None), (rome, "change", lima), (oslo, "change", rome)]
