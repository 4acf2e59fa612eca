import random

import pytest

from layers.core.models import Job, Revision
from layers.core.workspaces import ensure_end_user
from layers.semantic import editing
from layers.semantic.direct_cards import write_card
from services.writing import distilling
from tests.support.days import current_cards, current_texts, said
from tests.support.policies import set_policy

SWIMS = ["I went swimming before work again.", "I swam before work today.", "Had a swim before work this morning."]


@pytest.fixture(autouse=True)
def no_card_from_one_report(workspace):
    """Whether "I swam again" lasts is a close call for the reader, and these tests are of the reports that do not."""
    set_policy(workspace, {"cards": {"least_probability": 1}})


@pytest.fixture
def write(workspace):
    def write(text, days_ago):
        end_user = ensure_end_user(workspace=workspace, user_id="ada")
        write_card(end_user=end_user, text=text, at=said(text, days_ago)["at"], actor="test")

    return write


def on_different_days(texts, first=30, **fields):
    return [said(text, first - day, **fields) for day, text in enumerate(texts)]


def habits():
    return current_cards(origin="distilled")


def test_what_is_reported_on_three_days_becomes_one_card_in_the_users_words(tell, distil):
    episodes = tell(*on_different_days(SWIMS), said("Went running before work.", 5))

    assert "Habits promoted: 1" in distil()

    (card,) = habits()
    assert (card.memory.text, card.memory.kind, card.confirmed) == (SWIMS[0], "habit", True)
    assert card.entity.is_user
    assert {one.episode for one in card.evidence.all()} == set(episodes[:3])
    assert card.memory.sources.count() == 3


def test_a_habit_is_one_card_whether_or_not_writing_made_a_card_of_one_report(write, tell, distil):
    write(SWIMS[0], 31)
    tell(*on_different_days(SWIMS))
    distil()

    assert [(card.evidence.count(), card.confirmed) for card in current_cards()] == [(4, True)]


def test_archiving_a_habit_leaves_the_other_occasions_that_it_was_inferred_from(tell, distil, find):
    tell(*on_different_days(SWIMS))
    distil()
    editing.archive(memory=habits()[0].memory, actor="rita")

    assert set(find("Do I swim?")) == set(SWIMS[1:])


def test_a_habit_is_found_in_chinese(tell, distil):
    tell(*on_different_days(["今天上班前又去游泳了", "昨天上班前去游泳了", "上班前我又去游了个泳"]))
    distil()

    (card,) = habits()
    assert "泳" in card.memory.text


@pytest.mark.parametrize(
    "turns",
    [
        pytest.param(on_different_days(SWIMS[:2]), id="two days"),
        pytest.param([said(text, 3) for text in SWIMS], id="one day"),
        pytest.param(on_different_days(SWIMS, role="assistant"), id="the assistant"),
        pytest.param(on_different_days(["Did I swim before work?"] * 3), id="a question"),
        pytest.param(on_different_days(["Book a swim before work."] * 3), id="a task"),
        pytest.param(on_different_days(["Good morning! I had a great night."] * 3), id="small talk"),
        pytest.param(
            on_different_days([f"Had lunch with {name} today." for name in ("Tom", "Mia", "Raj")]), id="names"
        ),
        pytest.param(on_different_days([f"Ran {far} km today." for far in (3, 8, 21)]), id="numbers"),
        pytest.param(on_different_days([*SWIMS[:2], "I didn't swim before work today."]), id="a denial"),
        pytest.param(
            [
                said(text, day, name=name)
                for day, (text, name) in enumerate(zip(SWIMS, ["Al", "Al", "Bo"], strict=True))
            ],
            id="two speakers",
        ),
    ],
)
def test_nothing_else_is_promoted(tell, distil, turns):
    tell(*turns)
    distil()

    assert not habits()


def test_days_add_up_over_several_nights_and_later_ones_confirm_the_card(tell, distil):
    counts = []
    for turn in on_different_days([*SWIMS, "Swam before work again, forty lengths."]):
        tell(turn)
        distil()
        counts.append([card.evidence.count() for card in habits()])

    assert counts == [[], [], [3], [4]]


def test_what_a_card_already_holds_is_not_promoted(write, tell, distil):
    write("I swim before work every day.", 40)
    tell(*on_different_days(["I swam before work today."] * 3))
    before = current_texts()
    distil()

    assert "I swim before work every day." in before
    assert current_texts() == before


@pytest.mark.parametrize("decide", [editing.archive, lambda **edit: editing.correct(text="I row at dawn.", **edit)])
def test_a_habit_that_a_person_archived_or_corrected_never_comes_back(tell, distil, decide):
    tell(*on_different_days(SWIMS))
    distil()
    decide(memory=habits()[0].memory, actor="reviewer")
    decided = current_texts()

    tell(*on_different_days(SWIMS, first=10))
    distil()

    assert current_texts() == decided


def test_an_archived_episode_does_not_count(tell, distil):
    editing.archive(memory=tell(*on_different_days(SWIMS))[0], actor="reviewer")
    distil()

    assert not habits()


@pytest.mark.parametrize("distilled_first", [True, False])
def test_a_habit_that_the_user_gave_up_is_not_current(workspace, tell, distil, distilled_first):
    tell(*on_different_days(SWIMS))
    if distilled_first:
        distil()
        assert habits()
    set_policy(workspace, {"cards": {"least_probability": 0.5}})
    tell(said("I quit swimming.", 2))
    distil()

    assert not habits()


def test_agents_that_are_kept_apart_do_not_pool_their_days(workspace, tell, distil):
    set_policy(workspace, {"agents_share_memories": False})
    for turn, agent in zip(on_different_days(SWIMS), ["coach", "coach", "doctor"], strict=True):
        tell(turn, agent_id=agent)
    distil()

    assert not habits()


def test_users_do_not_pool_their_days(tell, distil):
    for turn, user in zip(on_different_days(SWIMS), ["bob", "bob", "ada"], strict=True):
        tell(turn, user=user)
    distil()

    assert not habits()


@pytest.mark.parametrize("seed", range(3))
def test_order_and_slices_do_not_matter_and_reading_everything_again_changes_nothing(tell, distil, monkeypatch, seed):
    chance = random.Random(seed)
    turns = on_different_days([*SWIMS, *["Cycled to the office again."] * 4, "Baked bread.", "What's the time?"])
    chance.shuffle(turns)
    monkeypatch.setattr(distilling, "BATCH_EPISODES", chance.randint(1, 4))
    tell(*turns)
    distil()
    revisions = Revision.objects.count()

    Job.objects.filter(task=distilling.TASK).delete()
    distil()

    assert [card.evidence.count() for card in habits()] == [3, 4]
    assert Revision.objects.count() == revisions
