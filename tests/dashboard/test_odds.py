"""The reader's odds on a message's page, and the judge's in review."""

from dashboard.display import url_of
from layers.core.models import ReviewItem
from layers.episodic.models import Episode
from layers.semantic import editing
from layers.semantic.models import Card
from layers.working.models import Message
from services.forgetting.deleting import delete_memory
from tests.dashboard import inbox
from tests.dashboard.pages import read
from tests.support.policies import set_policy

ALLERGY, QUESTION = "I'm allergic to walnuts.", "What is the capital of Peru?"


def how_it_was_read(client):
    page = read(client, url_of(Message.objects.get()))
    return page.partition("How it was read")[2].partition("In its conversation")[0]


def test_each_sentence_has_its_odds_and_kind_against_the_threshold_of_its_time(staff, workspace, tell):
    (episode,) = tell(f"{ALLERGY} {QUESTION}")
    set_policy(workspace, {"cards": {"least_probability": 0.65}})

    (_, _, high, _), (_, _, low, _) = episode.episode.reading["sentences"]
    shown = how_it_was_read(staff)
    assert f"{ALLERGY} {high:.3f} Constraint {QUESTION} {low:.3f} Below the threshold" in shown
    assert "The threshold was 0.8." in shown
    assert "The policy now has 0.65." in shown
    assert "walnuts" not in str(episode.episode.reading)


def test_a_reading_never_outlives_its_words(staff, tell):
    (episode,) = tell(f"{ALLERGY} {QUESTION}")
    delete_memory(memory=Card.objects.get().memory, actor="test")
    assert how_it_was_read(staff).strip().startswith("Words were corrected or cut")

    editing.correct(memory=episode, text="I live in Lima.", actor="test")
    assert "I live in Lima." in how_it_was_read(staff)
    assert "Profile As corrected" in how_it_was_read(staff)


def test_an_episode_of_an_earlier_release_says_that_it_has_no_reading(staff, tell):
    tell(ALLERGY)
    Episode.objects.update(reading=None)

    assert "No reading was kept" in how_it_was_read(staff)


def test_a_replacement_and_a_conflict_show_the_judges_odds(staff, api, tell):
    tell("I live in Oslo.", "I moved to Rome.")
    tell("I live in Leeds.", "I live in York.", user="bo")
    replacement, conflict = ReviewItem.objects.order_by("pk")

    assert f"replaces the older {replacement.odds['replaces']:.3f}" in read(staff, inbox.url_of(replacement))
    assert f"They conflict {conflict.odds['conflicts']:.3f}" in read(staff, inbox.url_of(conflict))
    assert api.read("conflicts").json()["results"][0]["odds"] == conflict.odds
    chain = api.read(f"memories/{replacement.memory_id}/history").json()["chain"]
    assert [link["odds"] for link in chain] == [None, replacement.odds]

    ReviewItem.objects.update(odds=None)
    assert "The judge was not asked" in read(staff, inbox.url_of(conflict))
    assert api.read("conflicts").json()["results"][0]["odds"] is None
