from layers.core.models import ReviewItem, Trace
from layers.core.policy import changed_policy, policy_of
from layers.semantic import editing
from services.recall.diagnosis.complaints import why_not_text
from services.recall.feedback import give_feedback
from services.recall.ranking import CandidateOutcome
from services.recall.replay import replay
from services.recall.traces import candidates_of

TASTE, ALLERGY, MANNER = "I love Thai curries.", "I am allergic to peanuts.", "Always answer in French."
DINNER = "Can you suggest a restaurant for tonight?"


def test_what_loads_turn_after_turn_fades_until_it_is_asked_for_and_what_binds_never_does(tell, ask):
    *_, pinned = tell(TASTE, ALLERGY, MANNER, "The kettle was descaled in spring.")
    editing.pin(memory=pinned, pinned=True, actor="rita")
    turns = [ask(DINNER, conversation_id="talk") for _ in range(5)]
    assert [TASTE in turn.context for turn in turns] == [True, True, True, False, False]
    assert all(text in turns[-1].context for text in (ALLERGY, MANNER, pinned.text))
    assert CandidateOutcome.MASKED in {one.outcome for one in candidates_of(turns[-1].trace)}
    for query in ("Which curries do I love?", "What food do I like?"):
        assert TASTE in ask(query, conversation_id="talk").context
    assert TASTE in ask(DINNER, conversation_id="another").context
    assert all(TASTE in ask(DINNER).context for _ in range(4))


def test_a_question_about_tastes_finds_them_among_many_remarks_that_sound_more_like_it(tell, ask):
    tastes = [TASTE, "I prefer aisle seats on long flights.", "My favourite author is Ursula Le Guin."]
    for taste in tastes:
        tell(taste, conversation=taste)
    things = ["life", "work", "school", "money", "family", "time", "people", "home", "music", "food", "art", "fun"]
    shapes = ("What is {} like?", "What does {} look like?", "What should I do about {}?", "I thought about {}.")
    tell(*(shape.format(thing) for shape in shapes for thing in things))
    context = ask("What do I like?").context
    assert [taste for taste in tastes if taste not in context] == []


def test_a_question_gets_all_its_answers_and_a_request_what_it_points_to(tell, ask):
    cat, dog = "I have a cat named Biscuit.", "I have a dog named Rex."
    hike, home, address = "I enjoy hiking.", "I live in Oslo.", "My address is 12 Elm Street."
    tell(TASTE, "I like jazz.", cat, dog, hike, home, address)
    needs = {
        "What pets do I have?": [cat, dog],
        "What do I like?": [TASTE, "I like jazz.", hike],
        "Suggest a restaurant near where I live": [home],
        "Send the parcel to my address": [address],
        "Book a table, you know what food I like": [TASTE],
    }
    for query, texts in needs.items():
        first = ask(query, conversation_id=query).trace
        for pk in first.loaded:
            give_feedback(trace=first, memory_id=pk, verdict="understood", actor="agent")
        again = ask(query, conversation_id=query).context
        assert [text for text in texts if text not in again] == [], query


def test_a_faded_memory_returns_once_it_has_been_away(tell, ask):
    tell(TASTE)
    loads = [bool(ask(DINNER, conversation_id="talk").context) for _ in range(12)]
    assert loads == [True] * 3 + [False] * 8 + [True]


def test_understood_quiets_it_for_that_conversation_and_a_replay_and_a_diagnosis_say_so(tell, ask, workspace):
    tell(TASTE, ALLERGY)
    first = ask(DINNER, conversation_id="talk").trace
    for pk in first.loaded:
        give_feedback(trace=first, memory_id=pk, verdict="understood", actor="agent")
    quiet = ask(DINNER, conversation_id="talk")
    assert TASTE not in quiet.context and ALLERGY in quiet.context and not ReviewItem.objects.exists()
    assert TASTE in ask(DINNER, conversation_id="another").context
    assert TASTE in ask("Which curries do I love?", conversation_id="talk").context
    assert TASTE in replay(first).after.context

    for pk in first.loaded:
        give_feedback(trace=first, memory_id=pk, verdict="helpful", actor="agent")
    assert TASTE in ask(DINNER, conversation_id="talk").context
    trace = Trace.objects.get(pk=quiet.trace.pk)
    assert replay(trace).after.context == quiet.context
    assert TASTE in replay(trace, changed_policy(policy_of(workspace), {"fading": {"enabled": False}})).after.context
    found = why_not_text(trace, TASTE)
    assert found.verdict == "masked" and "understood" in found.explanation
