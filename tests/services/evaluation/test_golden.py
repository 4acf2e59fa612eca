import pytest

from layers.core.errors import InvalidInput
from layers.core.models import Memory
from layers.semantic import editing, merging
from layers.working.models import Message
from services.evaluation import golden
from services.evaluation.models import GoldenQuestion, GoldenSet
from services.recall.pipeline import rehearse
from services.recall.replay import ask_of
from services.recall.request import Filters
from tests.dashboard.memories import card
from tests.support.evaluations import expect

pytestmark = pytest.mark.smoke


def satisfying(question):
    (ids,) = golden.answers_of(question).expected
    return ids


def test_the_same_question_is_extended_and_the_later_word_wins(tell):
    oboe, kettle = tell("My cousin plays the oboe.", "The kettle was descaled in spring.")
    first = expect("What does my cousin play?", oboe, kettle)
    assert expect("what does my  cousin play", oboe).revision == first.revision
    again = expect("What does my cousin play?", must_not=[kettle])
    assert (GoldenQuestion.objects.get(), again.revision) == (first, first.revision + 1)
    assert oboe.pk in satisfying(again) and kettle.pk in golden.answers_of(again).forbidden


def test_what_could_never_be_checked_is_refused(tell):
    (ours,), (theirs,) = tell("I keep bees."), tell("I keep goats.", user="bob")
    for faulty in ({"should": []}, {"should": [theirs]}, {"must_not": [ours]}, {"query": " "}):
        with pytest.raises(InvalidInput):
            golden.add_question(
                **{"end_user": ours.end_user, "query": "Pets?", "should": [ours], "actor": "t"} | faulty
            )
    assert not GoldenSet.objects.exists()


def test_a_card_and_its_episode_stand_for_each_other_and_a_message_for_both(tell):
    (episode,) = tell("I am allergic to peanuts.")
    for number, named in enumerate((episode, card("peanuts"), Message.objects.get())):
        assert satisfying(expect(f"Allergy {number}?", named)) == {episode.pk, card("peanuts").pk}


def test_a_question_follows_its_card_through_a_correction_and_a_replacement(tell):
    tell("I live in Porto.")
    question = expect("Where do I live?", porto := card("Porto"))
    editing.correct(memory=porto, text="I live in Braga.", actor="test")
    assert porto.pk in satisfying(question)
    (moved,) = tell("I moved to Ghent.", conversation="later")
    assert satisfying(question) == {moved.pk, card("Ghent").pk}


def test_a_card_that_had_already_ended_is_wanted_for_itself(tell):
    tell("I live in Porto.", "I moved to Ghent.")
    ids = satisfying(expect("Where did I use to live?", card("Porto")))
    assert card("Porto").pk in ids and card("Ghent").pk not in ids


def test_a_merge_is_followed(tell):
    tell("I love figs.", "I love jazz.")
    question = expect("What do I love?", card("figs"))
    merging.merge(kept=card("jazz").card, spare=card("figs").card, actor="test")
    assert card("jazz").pk in satisfying(question) and card("figs").pk not in satisfying(question)


def test_what_replaces_a_forbidden_card_is_not_forbidden(tell):
    (episode,) = tell("I live in Porto.")
    question = expect("Where do I live?", must_not=[card("Porto")])
    assert golden.answers_of(question).forbidden == {episode.pk, card("Porto").pk}
    tell("I moved to Ghent.", conversation="later")
    assert golden.answers_of(question).forbidden == {card("Porto").pk}


def test_a_question_from_a_turn_is_asked_as_the_turn_was_and_outlives_it(tell, ask):
    (clocks,) = tell("Nora's brother Tomas restores clocks.", conversation="old")
    tell("Tell me about Nora.")
    how = {"agent_id": "desk", "facts": {"plan": ["gold"]}, "filters": Filters(kinds=["conversation"])}
    trace = ask("And her brother?", conversation_id="c", **how).trace
    question, asked = expect(trace.query, clocks, trace=trace), ask_of(trace)
    trace.delete()
    tell(*(f"Now about Ingrid, point {n}." for n in range(6)))
    kept = golden.ask_for(GoldenQuestion.objects.get(pk=question.pk))
    assert kept == asked and "Nora" in kept.completed_as
    assert "Tomas" in rehearse(kept).context


def test_a_question_goes_with_its_user(tell):
    (bees,) = tell("I keep bees.")
    expect("What do I keep?", bees).end_user.delete()
    assert not GoldenQuestion.objects.exists() and not Memory.objects.exists()
