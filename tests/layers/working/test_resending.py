"""Posts without ids: what is resent is stored once, and what is said again is stored again."""

import random
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models import F

from layers.core.errors import InvalidInput
from layers.core.models import Memory, Trace
from layers.working.message_ids import MOST_EDITS, PostedMessage, Stored, find_resent
from layers.working.models import Message
from services.forgetting.deleting import delete_memory
from services.forgetting.redacting import WORDLESS

KILN = ["I fire pots on Sundays.", "What kiln do you use?", "A gas kiln in the shed.", "Those run hot."]
GLAZE = ["I mix my own glazes.", "From wood ash?"]
YES = ["yes", "Done."]
LONG = (
    "Could you go through the firing schedule for cone ten again, and say at which point I should begin the reduction?"
)


def stored():
    return list(Message.objects.exclude(role="system").order_by("position").values_list("text", flat=True))


def wait(minutes):
    Message.objects.update(created_at=F("created_at") - timedelta(minutes=minutes))


@pytest.fixture
def chat(post):
    """Post turns of the user and the assistant by turns."""

    def chat(*texts, **options):
        turns = [{"role": ("user", "assistant")[place % 2], "text": text} for place, text in enumerate(texts)]
        return post({"role": "system", "text": f"Prompt {uuid4()}"}, *turns, **options)

    return chat


@pytest.mark.parametrize("minutes", [0, 5, 5000])
@pytest.mark.parametrize(
    ("posts", "added"),
    [
        ([[*KILN[:3], "Mind the fumes."]], ["Mind the fumes."]),
        ([[*KILN[:3], "Mind the fumes."], [*KILN[:3], "Mind the fumes.", *GLAZE]], ["Mind the fumes.", *GLAZE]),
        ([[*KILN[:3], "Mind the fumes."], [*KILN, *GLAZE]], ["Mind the fumes.", *GLAZE]),
        ([[*KILN[:3], "Mind the fumes."], [KILN[2], "Mind the fumes.", *GLAZE]], ["Mind the fumes.", *GLAZE]),
        ([[*KILN[:2], "Electric.", KILN[3]], [*KILN[:2], "Electric.", KILN[3], *YES]], ["Electric.", KILN[3], *YES]),
        ([[*KILN, *GLAZE], KILN, [*KILN, *GLAZE]], GLAZE),
        ([[*KILN[2:], *GLAZE], [*KILN[2:], GLAZE[0], "Celadon?"]], [*GLAZE, "Celadon?"]),
        ([[*KILN, *YES], [*KILN, *YES, *YES], [*KILN, *YES, "yes", "Booked."]], [*YES, *YES, "Booked."]),
        ([["So far: pots.", "I see.", *KILN[2:], *GLAZE]], ["So far: pots.", "I see.", *GLAZE]),
        ([["Pots.", *KILN[1:], *GLAZE], ["Pots.", *KILN[1:], *GLAZE, *YES]], ["Pots.", *GLAZE, *YES]),
        (
            [[KILN[0], "Which?", *KILN[2:], *GLAZE], [KILN[0], "Which?", *KILN[2:], *GLAZE, *YES]],
            ["Which?", *GLAZE, *YES],
        ),
        ([["And yours?", KILN[3]]], ["And yours?", KILN[3]]),
    ],
    ids=[
        *["regenerated", "going on from the new reply", "going on from the old reply", "a window from the new reply"],
        *["an edited question", "an old post again", "a window regenerated", "one answer twice in a history"],
        *["a summary in front", "the first turn changed", "a middle turn changed", "the same reply to another turn"],
    ],
)
def test_only_what_is_new_in_a_post_is_stored(chat, posts, added, minutes):
    chat(*KILN)
    for texts in posts:
        wait(minutes)
        chat(*texts)
    assert stored() == [*KILN, *added]


@pytest.mark.parametrize("exchange", [YES, ["好的", "已完成。"], ["Switch the lamp on.", "The lamp is on."], ["yes"]])
@pytest.mark.parametrize("before", [[], KILN])
def test_a_short_exchange_is_a_retry_within_seconds_and_new_after_minutes(chat, exchange, before):
    chat(*before)
    for _ in range(3):
        chat(*exchange)
        chat(*exchange)
        wait(2)
    assert stored() == [*before, *exchange * 3]


def test_a_window_that_looks_the_same_minutes_later_has_moved_on(chat):
    for texts in (KILN, [*KILN[2:], *YES], YES * 2, YES * 2):
        chat(*texts)
        wait(2)
    assert stored() == [*KILN, *YES * 3]


def test_a_retry_that_arrives_after_a_later_post_names_its_own_job(chat, post):
    turns = [{"text": GLAZE[0]}, {"role": "assistant", "text": GLAZE[1]}]
    first = post(*turns)
    chat(*KILN)
    retry = post(*turns)
    assert (retry.accepted, retry.duplicates, retry.job_id) == (0, 2, first.job_id)


@pytest.mark.parametrize(
    "posts",
    [
        [YES, GLAZE, YES],
        [YES, ["yes", "Booked."]],
        [KILN, YES, GLAZE, ["no", "Fine."], [LONG, "At cone twelve."], [*YES, "no", "Fine."]],
        [["I live in Porto.", "Noted."], ["I live in Graz.", "Noted."], ["I live in Porto.", "Noted."]],
        [KILN, ["Give me another riddle.", "What has keys?"], ["Give me another riddle.", "What has teeth?"]],
        [[LONG, "At cone twelve."], GLAZE, [LONG, "As I said, at cone twelve."]],
    ],
)
def test_turns_that_are_said_again_at_once_are_kept(chat, posts):
    for texts in posts:
        chat(*texts)
    assert stored() == [text for texts in posts for text in texts]


@pytest.mark.parametrize(("before", "question"), [([], KILN[0]), (GLAZE, LONG)])
def test_an_opening_or_long_question_with_a_second_reply_is_stored_once(chat, before, question):
    for texts in (before, [question, "One reply."], [question, "Another."]):
        chat(*texts)
    assert stored() == [*before, question, "One reply.", "Another."]


def test_a_history_that_was_stored_twice_is_still_recognised(chat, post):
    twice = [*KILN, *KILN[:3], "Mind the fumes."]
    post(*({"id": str(n), "role": ("user", "assistant")[n % 2], "text": text} for n, text in enumerate(twice)))
    wait(5000)
    chat(*twice[4:], *GLAZE)
    assert stored() == [*twice, *GLAZE]


def test_a_reply_with_a_new_id_makes_its_short_question_new_and_a_known_one_a_retry(post):
    turns = [["yes", {"id": name, "role": "assistant", "text": "Done."}] for name in "aba"]
    assert [post(*one).accepted for one in turns] == [2, 2, 0]


@pytest.mark.parametrize("sensitivity", ["normal", "high"])
def test_a_resent_history_brings_back_nothing_that_was_deleted_or_expired(tell, chat, sensitivity):
    history = ["I love quinces. I play chess.", "Which opening?", *KILN]
    tell(*({"role": ("user", "assistant")[n % 2], "text": t} for n, t in enumerate(history)), sensitivity=sensitivity)
    (card,) = [one for one in Memory.objects.filter(layer="semantic") if "quinces" in one.text]
    delete_memory(memory=card, actor="test")
    # An encrypted message that is restored from an export has the digest of what is left of it.
    Message.objects.filter(position=2).update(**WORDLESS, outcome="expired", digest=0)
    wait(5000)
    chat(*history, *GLAZE)
    assert stored() == ["I play chess.", "Which opening?", "", *KILN[1:], *GLAZE]


def test_a_history_is_taken_after_the_traces_of_its_replies_have_expired(post, ask):
    history = [KILN[0], {"role": "assistant", "text": KILN[1], "trace_id": ask("kiln").trace.pk}]
    post(*history)
    Trace.objects.all().delete()
    assert post(*history, KILN[2]).accepted == 1
    with pytest.raises(InvalidInput):
        post(history[1] | {"text": "Something else."})


def test_a_reply_is_the_same_without_its_reasoning(post):
    reply = {"role": "assistant", "text": KILN[1]}
    post(KILN[0], reply | {"attachments": [{"type": "thinking", "thinking": "Ask about the kiln."}]})
    assert post(KILN[0], reply, KILN[2]).accepted == 1


class Talk:
    """A client that resends its last `window` turns, and the hub's side of it, without a database."""

    def __init__(self, dice, window):
        self.dice, self.window, self.now, self.edits = dice, window, 0, 0
        self.history, self.said, self.rows = [], [], []

    def say(self, role, stock):
        # Among nothing but stock phrases, a window that has moved on can look just like one that has not.
        is_stock = self.dice.random() < 0.4 and not any(len(text) < 12 for _, text in self.history[-4:-1])
        is_stock = is_stock or (not self.window and len(self.history) > 3 and self.dice.random() < 0.5)
        text = self.dice.choice(stock) if is_stock and stock else f"Turn number {len(self.said)} of this talk."
        self.history.append((role, text))
        self.said.append((role, text))

    def go_on(self):
        # After a second edit, all that a window of four has of the history may be "yes" and "Done.", from further back.
        may_edit = self.edits < (1 if self.window == 4 else MOST_EDITS)
        moves = ["ask", "ask", "regenerate", *["edit"] * may_edit]
        move = self.dice.choice(moves) if len(self.history) > 2 else "ask"
        self.edits += move == "edit"
        if move != "ask":
            # What is taken back is not said again in the same place: that would be the stored turn.
            del self.history[-1 if move == "regenerate" else -2 :]
        if move != "regenerate":
            self.say("user", ["yes", "no"] if move == "ask" else [])
        self.say("assistant", ["Done.", "Sure."] if move != "regenerate" else [])

    def post(self, turns):
        old = [
            Stored(str(place), hash(turn), turn[0], timedelta(seconds=self.now - at))
            for place, (turn, at) in enumerate(self.rows)
        ]
        resent = find_resent(old, [PostedMessage(*turn, [hash(turn)]) for turn in turns], from_first=True)
        self.rows += [(turn, self.now) for place, turn in enumerate(turns) if place not in resent]


@pytest.mark.parametrize("window", [0, 4, 5, 6, 10])
def test_whatever_a_client_does_each_turn_is_stored_exactly_once(window):
    for seed in range(60):
        talk = Talk(dice := random.Random(seed), window)
        previous = []
        for _ in range(15):
            pause = dice.choice([5, 300, 90_000])
            talk.now += pause
            talk.go_on()
            turns = talk.history[-window:]
            for _ in range(dice.choice([1, 1, 2])):
                talk.post(turns)
            if pause == 5 and len(previous) > 2 and dice.random() < 0.5:
                talk.post(previous)  # a retry that was overtaken
            previous = turns
            assert [turn for turn, _ in talk.rows] == talk.said, seed
