"""What a person has ruled out reaches no agent by any route, and comes back whole when the ruling is taken back."""

import json
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from layers.core import memories
from layers.core.errors import InvalidInput
from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Memory, ReviewItem, Revision
from layers.core.policy import changed_policy, policy_of, publish_policy
from layers.semantic import editing
from layers.semantic.conflicts import ConflictDecision, decide, undo
from layers.semantic.footprint_finder import Finder
from layers.semantic.rebuilding import reextract
from layers.working.models import Conversation, Message
from memoryhub.roles.preparing import apply_stored_rulings
from services.forgetting.deleting import delete_memory
from services.recall.feedback import judge_memory
from services.recall.traces import inspect
from services.writing import spot_checks
from services.writing.closing import close_conversation
from tests.memoryhub.api.mem0.caller import Caller
from tests.support.tables import tables_holding


def reply(text):
    return {"role": "assistant", "text": text}


def card(word):
    return next(one for one in Memory.objects.filter(layer="semantic").order_by("pk") if word in one.text)


def stored_words():
    return list(Message.objects.order_by("pk").values_list("text")), dict(Memory.objects.values_list("pk", "text"))


@pytest.fixture
def served(api, workspace):
    """All that any route gives an agent for this question, as one text."""

    mem0 = Caller(workspace)

    def served(query, conversations=("c",), **more):
        asked = {"user_id": "ada", "query": query, **more}
        of_mem0 = {"query": query, "filters": {"user_id": "ada"}}
        answers = [
            api.send("recall", asked),
            api.send("search", asked | {"limit": 50}),
            api.send("search", asked | {"as_of": timezone.now().isoformat()}),
            api.read("memories", user_id="ada"),
            api.read("profile", user_id="ada"),
            mem0.send("POST", "/v3/memories/search/", of_mem0),
            *(api.send("context", asked | {"conversation_id": name}) for name in ("new", *conversations)),
            *(api.read("conversation", user_id="ada", conversation_id=name) for name in conversations),
        ]
        assert [one.status_code for one in answers] == [200] * len(answers)
        return json.dumps([one.json() for one in answers], ensure_ascii=False)

    return served


@pytest.fixture
def close(workspace):
    def close():
        for conversation in Conversation.objects.all():
            close_conversation(conversation=conversation, actor="test")
        finish_jobs(workspace.pk, EndUser.objects.get().pk)

    return close


HOMES = {
    "en": ("I live in Ghent.", "I live in Turin. My cat is called Miso.", "Turin is lovely!", "Where do I live?"),
    "zh": ("我住在苏州。", "我住在昆明。我的猫叫团团。", "昆明很适合居住！", "我住在哪里？"),
}
WORDS = {
    "en": ("Ghent", "Turin", "Miso", "Where did I use to live?"),
    "zh": ("苏州", "昆明", "团团", "我以前住在哪里？"),
}


@pytest.mark.parametrize("language", HOMES)
@pytest.mark.parametrize(
    "decision", [ConflictDecision.OLD, ConflictDecision.NEW, ConflictDecision.NEITHER, ConflictDecision.EDIT]
)
def test_the_side_of_a_conflict_that_is_not_kept_is_served_nowhere(tell, served, close, language, decision):
    first, second, echo, question = HOMES[language]
    old, new, cat, of_the_past = WORDS[language]
    tell(first, second, reply(echo))
    close()
    before, item = stored_words(), ReviewItem.objects.get(kind="conflict")
    decide(item=item, decision=decision, text="I live in Malmö.", actor="rita")

    given = served(question) + served(of_the_past)
    kept = {ConflictDecision.OLD: {old}, ConflictDecision.NEW: {new}, ConflictDecision.EDIT: {"Malmö"}}.get(
        decision, set()
    )
    assert {word for word in (old, new, "Malmö") if word in given} == kept
    assert cat in given

    undo(item=item, actor="rita")
    assert stored_words() == before
    assert not Memory.objects.filter(served__isnull=False) and not Message.objects.filter(served__isnull=False)
    assert echo in served(question)


@pytest.mark.parametrize("layer", ["semantic", "episodic"])
@pytest.mark.parametrize("times", [1, 2])
def test_archiving_any_row_of_a_statement_withholds_the_others_until_any_is_restored(tell, served, layer, times):
    for _ in range(times):
        tell({"text": "I drive a Skoda.", "at": timezone.now()}, reply("Skodas last for ever."))
    tell("Any tips for winter?", reply("Have your Skoda serviced. Carry a blanket."), conversation="later")
    rows = Memory.objects.filter(text="I drive a Skoda.").order_by("pk")
    editing.archive(memory=rows.filter(layer=layer).first(), actor="rita")
    given = served("What car do I drive?", ("c", "later"))
    assert "Skoda" not in given and "Carry a blanket." in given

    editing.restore(memory=rows.exclude(layer=layer).first(), actor="rita")
    assert set(Memory.objects.values_list("state", "served")) == {("active", None)}


@pytest.mark.parametrize("level", ["normal", "high"])
@pytest.mark.parametrize("layer", ["semantic", "episodic"])
def test_a_corrected_value_is_served_nowhere_and_the_correction_is(tell, served, close, api, layer, level):
    said = "I'm allergic to sesame. My son is called Ravi."
    tell(said, reply("I have noted your sesame allergy."), "I play the oboe.", reply("Lovely."), sensitivity=level)
    close()
    memory = next(one for one in Memory.objects.filter(layer=layer).order_by("pk") if "sesame" in one.text)
    editing.correct(memory=memory, text=memory.text.replace("sesame", "mustard"), actor="rita")
    reextract(end_user=EndUser.objects.get(), apply=True, actor="test")

    assert "sesame" not in served("What am I allergic to?")
    window = api.send("context", {"user_id": "ada", "conversation_id": "c", "query": "What am I allergic to?"}).json()
    assert "mustard" in str(window["messages"]) and "Ravi" in str(window["messages"])
    assert Message.objects.get(position=0).text == said
    assert level == "normal" or tables_holding("called Ravi") == []


def test_the_rest_of_a_turn_is_found_by_its_own_words_alone(tell, find, ask):
    tell("My flight is on 9 July. The weir was full of otters.")
    editing.archive(memory=card("flight"), actor="rita")
    (found,) = ask("Where were the otters?").memories
    assert (found.record.text, found.record.withheld) == ("The weir was full of otters.", True)
    assert (found.record.outdated, found.record.happened_on) == (False, None)
    assert ask("When is my flight?").context == ""


def test_a_turn_from_before_or_after_a_ruling_still_reads_as_it_did(tell, ask):
    tell("I drive a Skoda. The weir was full of otters.")
    first = ask("Where were the otters?")
    editing.archive(memory=card("Skoda"), actor="rita")
    second = ask("Where were the otters?")
    editing.restore(memory=card("Skoda"), actor="rita")
    assert first.context != second.context
    assert [inspect(one.trace).context for one in (first, second)] == [first.context, second.context]


def test_a_reports_archive_withholds_the_statement_and_its_undo_brings_it_back(tell, served):
    (episode, _) = tell("I work at Initech.", reply("How is life at Initech?"))
    judge_memory(memory=episode, verdict="wrong", actor="agent")
    item = ReviewItem.objects.get(kind="report")
    spot_checks.decide(item=item, decision=spot_checks.MemoryDecision.ARCHIVE, actor="rita")
    assert "Initech" not in served("Where do I work?")
    spot_checks.undo(item=item, actor="rita")
    assert set(Memory.objects.values_list("state", "served")) == {("active", None)}


def test_reversing_a_move_brings_back_all_that_it_replaced(tell, served):
    tell("我住在北京。", "我住在朝阳区。", "我搬到上海了。")
    first, second = ReviewItem.objects.filter(kind="replacement").order_by("pk")
    decide(item=first, decision=ConflictDecision.OLD, actor="rita")
    assert [card(word).state for word in ("北京", "朝阳", "上海")] == ["active", "active", "superseded"]
    assert "上海" not in served("我住在哪里？")
    second.refresh_from_db()
    assert second.state == "moot"

    undo(item=first, actor="rita")
    assert [card(word).state for word in ("北京", "朝阳", "上海")] == ["superseded", "superseded", "active"]
    assert set(ReviewItem.objects.values_list("state", flat=True)) == {"notice"}


def test_a_fact_with_the_same_value_stays(tell, served):
    about_her = "Your brother lives in Cork, so visit him."
    tell("I live in Cork. My brother lives in Cork.")
    tell("Remind me?", reply(f"You live in Cork. {about_her}"), conversation="2")
    editing.archive(memory=card("I live"), actor="rita")
    given = served("Who lives in Cork?", ("c", "2"))
    assert "I live in" not in given and "You live in" not in given
    assert "My brother lives in Cork." in given and about_her in given


CODE = "```\nx  = 1\nyy = 2\n```"
# The statement, the other turns of its conversation, and what is left of those.
BESIDE = {
    "a question that tells it": (
        "I live in Cork.",
        ["Since I live in Cork, where is the nearest beach?", "Which bus is best, given that I live in Cork?"],
        ["Where is the nearest beach?", "Which bus is best?"],
    ),
    "a question in Chinese": ("我住在苏州。", ["我住在苏州，哪里可以划船？"], ["哪里可以划船？"]),
    "a supposition": ("I live in Cork.", ["Would I live in Cork by choice?", "Ask him whether I live in Cork."], None),
    "a reason": ("I have asthma.", ["I sold the farm because I have asthma."], ["I sold the farm."]),
    "the same number": ("I am 41 years old.", ["What is 40 plus 1?", reply("It is 41.")], None),
    "a number in words": ("I have 3 sons.", [reply("Three sons! Lovely.")], ["Lovely."]),
    "a list and code": (
        "I live in Cork.",
        [reply(f"So far:\n- You live in Cork.\n- It rains.\n{CODE}")],
        [f"So far:\n- It rains.\n{CODE}"],
    ),
}


@pytest.mark.parametrize("case", BESIDE)
@pytest.mark.parametrize("remove", [editing.archive, delete_memory])
def test_what_is_said_beside_a_statement_stays_as_it_was(tell, case, remove):
    statement, turns, left = BESIDE[case]
    tell(statement, *turns)
    said = list(Message.objects.order_by("position").values_list("text", flat=True))
    remove(memory=card(statement), actor="rita")
    assert [one.as_served().text for one in Message.objects.order_by("position")] == ["", *(left or said[1:])]


@pytest.mark.parametrize("remove", [editing.archive, delete_memory])
@pytest.mark.parametrize(
    ("turns", "gone", "stays"),
    [
        (["My aunt is called Orla.", "She works at Initech."], "Orla", "(aunt) She works at Initech."),
        (["I have asthma.", "I sold the farm because I have asthma."], "asthma", "I sold the farm."),
        (["My email is ada@example.net.", "Go on.", reply("Mailed ada@example.net. Done.")], "ada@", "Done."),
    ],
)
def test_no_other_memory_carries_it_along(tell, ask, remove, turns, gone, stays):
    for conversation, some in enumerate([turns[:2], turns[2:]] if turns[2:] else [turns]):
        tell(*some, conversation=str(conversation))
    remove(memory=card(turns[0]), actor="rita")
    texts = [one.served_text for one in Memory.objects.filter(state="active")]
    assert stays in texts and gone not in str(texts)


def correct(*, memory, actor):
    editing.correct(memory=memory, text=memory.text.replace("Cork", "Ghent"), actor=actor)


@pytest.mark.parametrize("remove", [editing.archive, correct, delete_memory])
@pytest.mark.parametrize(
    "turns",
    [
        [{"name": "Ann", "text": "I live in Cork."}, {"name": "Bo", "text": "I live in Cork."}],
        ["My aunt is called Orla.", "She lives in Cork.", "My niece is called Eva.", "She lives in Cork."],
    ],
)
def test_the_same_words_said_of_someone_else_stay(tell, remove, turns):
    *_, theirs = tell(*turns)
    their_card = Memory.objects.get(card__evidence__episode=theirs)
    remove(memory=card("Cork"), actor="rita")
    in_cork = {one.pk: one.text for one in Memory.objects.filter(state="active") if "Cork" in one.served_text}
    assert in_cork == {one.pk: one.text for one in (theirs, their_card)}
    assert [one.position for one in Message.objects.all() if "Cork" in one.as_served().text] == [len(turns) - 1]


def test_a_post_pays_only_for_the_rulings_that_it_may_repeat(tell, monkeypatch):
    tell("I like figs.", "I like chess.")
    for word in ("figs", "chess"):
        editing.archive(memory=card(word), actor="rita")
    traced, footprint_of = [], Finder.of
    monkeypatch.setattr(Finder, "of", lambda own, one, **how: traced.append(one.text) or footprint_of(own, one, **how))
    tell("What would I like to eat?", reply("You like figs. Or try a plum."), conversation="2")
    assert traced == ["I like figs."]
    assert Message.objects.latest("pk").as_served().text == "Or try a plum."


def test_a_relatives_name_is_on_none_of_her_other_cards_until_it_is_restored(tell, served, api):
    tell("My sister is called Mira.")
    tell("My sister teaches the cello.", conversation="2")
    naming = card("Mira")
    editing.archive(memory=naming, actor="rita")
    given = served("What does my sister teach?") + api.read("entities", user_id="ada").content.decode()
    assert "Mira" not in given and "cello" in given

    editing.restore(memory=naming, actor="rita")
    assert card("cello").card.entity.name == "Mira"

    editing.archive(memory=naming, actor="rita")
    api.send(f"memories/{naming.pk}", method="delete")
    assert tables_holding("Mira") == []


def test_a_later_echo_is_withheld_but_a_later_mention_is_not(tell, served):
    tell("I live in Turin.")
    editing.archive(memory=card("Turin"), actor="rita")
    tell("What is worth seeing in Turin?", reply("As you live in Turin, skip the tour. Turin has a film museum."))
    given = served("Where do I live?")
    assert "live in Turin" not in given and "seeing in Turin" in given and "film museum" in given


def test_a_statement_that_is_made_again_is_remembered_again(tell, served):
    tell("I drive a Skoda.")
    editing.archive(memory=card("Skoda"), actor="rita")
    tell("I drive a Skoda.", reply("So you drive a Skoda."), conversation="2")
    given = served("What do I drive?", ("2",))
    assert "I drive a Skoda." in given and "So you drive a Skoda." in given


def test_older_history_that_arrives_after_a_ruling_does_not_undo_it(tell, served):
    tell("I drive a Skoda.")
    editing.archive(memory=card("Skoda"), actor="rita")
    tell({"text": "I drive a Skoda.", "at": timezone.now() - timedelta(days=30)}, conversation="imported")
    assert "Skoda" not in served("What do I drive?", ("imported",))


def test_a_summary_that_was_written_meanwhile_gets_the_statement_back(tell, close, workspace):
    tell("I'm allergic to sesame.", "I play the oboe.")
    editing.archive(memory=card("sesame"), actor="rita")
    close()
    assert "sesame" not in Memory.objects.get(kind="summary").text
    editing.restore(memory=card("sesame"), actor="rita")
    finish_jobs(workspace.pk, EndUser.objects.get().pk)
    assert "sesame" in Memory.objects.get(kind="summary").served_text


def test_a_tool_call_that_holds_it_loses_its_arguments(tell, served):
    call = {"id": "1", "type": "function", "function": {"name": "save", "arguments": '{"car": "Skoda"}'}}
    tell(
        "I drive a Skoda.",
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "text": "saved"},
    )
    editing.archive(memory=card("Skoda"), actor="rita")
    given = served("What car did you save?")
    assert '"name": "save"' in given and "Skoda" not in given


def test_a_sleeping_episode_does_not_wake_with_it(tell, served):
    (episode,) = tell("I drive a Skoda.")
    memories.forget(episode, retention=0.1, line=0.4, idle_days=99, actor="job:sweep")
    editing.archive(memory=card("Skoda"), actor="rita")
    assert "Skoda" not in served("What car do I drive?")


def test_a_reply_cannot_be_restored_without_its_statement(tell):
    _, echo = tell("I drive a Skoda.", reply("Skodas last for ever."))
    editing.archive(memory=card("Skoda"), actor="rita")
    with pytest.raises(InvalidInput, match="only repeats"):
        editing.restore(memory=echo, actor="rita")


def test_where_agents_are_kept_apart_a_ruling_binds_only_its_own(tell, ask, workspace):
    apart = changed_policy(policy_of(workspace), {"agents_share_memories": False})
    publish_policy(workspace=workspace, policy=apart, actor="test")
    for agent in ("a", "b"):
        tell("I drive a Skoda.", agent_id=agent, conversation=agent)
    editing.archive(memory=Memory.objects.get(layer="semantic", agent_id="a"), actor="rita")
    assert ["Skoda" in ask("What do I drive?", agent_id=agent).context for agent in ("a", "b")] == [False, True]


def test_a_pin_ends_with_its_statement_and_the_turns_other_facts_stay_pinned(tell, ask):
    (episode,) = tell("I live in Cork. My son is called Ravi.")
    editing.pin(memory=episode, pinned=True, actor="rita")
    assert "Cork" in ask("Name a prime number.").context
    tell("I moved to Ghent.")
    block = ask("Name a prime number.").context
    assert "Cork" not in block and "Ravi" in block
    editing.pin(memory=card("Ravi"), pinned=False, actor="rita")
    assert ask("Name a prime number.").context == ""


def test_deleting_what_was_withheld_leaves_no_copy_of_the_rest(tell, api):
    tell("I drive a Skoda. I love quinces.", reply("A Skoda! Quinces too."))
    editing.archive(memory=card("Skoda"), actor="rita")
    api.send(f"memories/{card('quinces').pk}", method="delete")
    assert tables_holding("quinces") == []


def test_rulings_that_an_earlier_release_stored_are_applied(tell, served):
    tell("I drive a Skoda. I love quinces.", reply("Skodas last for ever."))
    archived = card("Skoda")
    Memory.objects.filter(pk=archived.pk).update(state="archived", version=2)
    Revision.objects.create(
        memory=archived, version=2, state="archived", text=archived.text, confidence=1, said_on=archived.said_on
    )
    archived.passages.update(state="archived")
    type(archived.card).objects.filter(pk=archived.pk).update(ending="reviewed")
    EndUser.objects.update(has_rulings=None)
    assert "Skoda" in served("What do I drive?")
    apply_stored_rulings()
    given = served("What do I drive?")
    assert "Skoda" not in given and "quinces" in given


def test_whatever_the_order_of_rulings_just_the_archived_statements_are_missing(tell, api):
    facts = {
        "Skoda": "I drive a Skoda.",
        "oboe": "I play the oboe.",
        "Ravi": "My son is called Ravi.",
        "Cork": "I live in Cork.",
    }
    tell(" ".join(facts.values()), reply("Your Skoda, noted. Your oboe too. Hello to Ravi. Enjoy Cork."))
    chance, archived = random.Random(7), set()
    for _ in range(12):
        word = chance.choice(sorted(facts))
        (editing.restore if word in archived else editing.archive)(memory=card(word), actor="rita")
        archived ^= {word}
        episodes = api.read("memories", user_id="ada", layer="episodic").json()["results"]
        for text in [one["text"] for one in episodes] or [""]:
            assert {word for word in facts if word not in text} == archived
