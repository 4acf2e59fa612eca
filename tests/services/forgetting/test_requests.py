"""What a user asks of their memory in their own words: to forget, to keep off the record, to take back."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Job, Memory, ReviewItem
from layers.core.policy import changed_policy, policy_of, publish_policy
from layers.procedural.models import Run
from layers.semantic.models import Attribute, ForgetRequest
from layers.semantic.rebuilding import reextract
from layers.working.models import Conversation, Message
from services.forgetting.erasing import erase_user
from services.forgetting.sweep import queue_sweeps
from services.media.models import Attachment
from services.writing.closing import close_conversation
from tests.support.llm import refine
from tests.support.media import image_part, picture, read_files
from tests.support.tables import tables_holding

ASTHMA, FORGET_ASTHMA = "I have asthma.", "Please forget that I have asthma."
SECRET = "Keep this off the record: I am bankrupt."


def reply(text):
    return {"role": "assistant", "text": text}


def said(text, days_ago):
    return {"text": text, "at": timezone.now() - timedelta(days=days_ago)}


def cards():
    return set(Memory.objects.filter(layer="semantic", state__in=["active", "disputed"]).values_list("text", flat=True))


def rebuild():
    reextract(end_user=EndUser.objects.get(), apply=True, actor="test")


@pytest.fixture
def served(api):
    """All that an agent is given, as one text."""

    def served(query="What do you know about me?"):
        asked = {"user_id": "ada", "query": query}
        answers = [
            api.send("recall", asked),
            api.send("search", asked | {"limit": 50}),
            api.send("context", asked | {"conversation_id": "c"}),
            api.read("memories", user_id="ada"),
            api.read("profile", user_id="ada"),
            api.read("conversation", user_id="ada", conversation_id="c"),
        ]
        assert [one.status_code for one in answers] == [200] * len(answers)
        return json.dumps([one.json() for one in answers], ensure_ascii=False).lower()

    return served


@pytest.fixture
def result(api):
    """What the latest request's job says of it."""

    def result():
        (entry,) = api.read(f"jobs/{ForgetRequest.objects.latest('pk').message.job_id}").json()["forgotten"]
        return entry

    return result


@pytest.fixture
def one_home(workspace):
    Attribute.objects.create(workspace=workspace, key="home", many=False)


@pytest.fixture
def sweep(workspace):
    def sweep(days_later):
        ForgetRequest.objects.update(created_at=timezone.now() - timedelta(days=days_later))
        EndUser.objects.update(swept_at=timezone.now() - timedelta(days=2))
        queue_sweeps()
        finish_jobs(workspace.pk, EndUser.objects.get().pk)

    return sweep


@pytest.mark.parametrize(
    ("statement", "asking", "answer", "word", "rest"),
    [
        (f"{ASTHMA} I work at Acme.", FORGET_ASTHMA, "The note on asthma is gone.", "asthma", "acme"),
        ("我有哮喘。我住在成都。", "请忘掉我有哮喘这件事。", "好的，哮喘的记录已删除。", "哮喘", "成都"),
    ],
)
def test_a_forgotten_statement_is_withheld_at_once_and_deleted_after_a_week(
    tell, ask, served, result, sweep, workspace, statement, asking, answer, word, rest
):
    ask(asking)
    tell(statement, reply(f"{word}!"), asking, reply(answer))
    close_conversation(conversation=Conversation.objects.get(), actor="test")
    finish_jobs(workspace.pk, EndUser.objects.get().pk)
    rebuild()
    assert word not in served() and rest in served()
    assert [word in one["text"] for one in result()["memories"]] == [True]
    outcomes = Message.objects.order_by("position").values_list("outcome", flat=True)
    assert list(outcomes[2:]) == ["forget_request", "off_the_record"]

    sweep(6)
    assert tables_holding(word)
    sweep(7)
    rebuild()
    assert tables_holding(word) == [] and rest in served()
    assert [one["text"] for one in result()["memories"]] == [None] and result()["deleted_at"]
    assert not Job.objects.exclude(state="done")


def test_restoring_a_forgotten_memory_calls_its_deletion_off(tell, api, served, result, sweep):
    tell(ASTHMA, FORGET_ASTHMA)
    (memory,) = result()["memories"]
    assert api.send(f"memories/{memory['id']}", {"state": "active"}, method="patch").status_code == 200
    sweep(8)
    assert cards() == {ASTHMA} and "asthma" in served()
    assert (result()["memories"], result()["restored_ids"]) == ([], [memory["id"]])


def test_what_is_said_again_after_the_request_is_remembered_and_outlasts_the_deletion(tell, sweep):
    tell(ASTHMA, FORGET_ASTHMA, ASTHMA)
    assert cards() == {ASTHMA}
    sweep(8)
    assert cards() == {ASTHMA}
    assert list(Message.objects.order_by("position").values_list("text", flat=True)) == ["", "", ASTHMA]


def test_a_request_takes_what_was_said_before_it_whichever_arrives_first(tell, served, result, sweep):
    tell(said(FORGET_ASTHMA, 3), said("I have a dog.", 1))
    tell(said("Please forget that I have a dog.", 2))
    assert result()["memories"] == []
    tell(said(ASTHMA, 5), conversation="older")
    assert "asthma" not in served() and cards() == {"I have a dog."}
    sweep(8)
    assert tables_holding("asthma") == []


@pytest.mark.parametrize(
    ("asking", "goes"),
    [
        ("Please forget that I live in Leeds.", "I live in Leeds."),
        ("Please forget my birthday.", "My birthday is 3 May."),
        ("Please forget my job title.", "I am a nurse."),
        ("Please forget that I live in Oslo.", None),
    ],
)
def test_only_what_is_named_goes(tell, asking, goes):
    facts = [
        "I live in Leeds.",
        "My sister lives in Leeds.",
        "My birthday is 3 May.",
        "My sister's birthday is 9 June.",
    ]
    tell(*facts, "I am a nurse.")
    before = cards()
    tell(asking)
    assert ForgetRequest.objects.exists() and before - cards() == {goes} - {None}


def test_a_request_reaches_neither_another_speakers_words_nor_another_agents(tell, workspace):
    apart = changed_policy(policy_of(workspace), {"agents_share_memories": False})
    publish_policy(workspace=workspace, policy=apart, actor="test")
    tell({"text": ASTHMA, "name": "Ola"}, {"text": FORGET_ASTHMA, "name": "Ben"}, agent_id="one")
    tell({"text": FORGET_ASTHMA, "name": "Ola"}, agent_id="two")
    assert cards() == {ASTHMA} and ForgetRequest.objects.count() == 2


def test_a_request_that_names_nothing_takes_the_last_message_and_the_reply_to_it(tell, served, sweep):
    tell("I work at Acme.", "Yesterday I dented a parked van.", reply("Leave a note on the van."))
    tell("Please delete that from your memory.")
    assert "van" not in served().replace("relevan", "") and "acme" in served()
    sweep(8)
    assert tables_holding("dented") == tables_holding("the van") == []


def test_an_idiom_forgets_nothing_and_a_person_is_forgotten_with_all_their_cards(tell):
    tell("My sister Nora lives in Bath.", "My sister is a vet.", "I like jazz.", "never mind, forget it")
    assert not ForgetRequest.objects.exists()
    before = cards()
    tell("I like jazz.", "Delete what you know about my sister.")
    assert before - cards() == {"My sister Nora lives in Bath.", "My sister is a vet."}


def test_a_sentence_without_a_card_is_forgotten_without_its_neighbours(tell, served):
    tell("The lawsuit came up at lunch again. I work at Acme.")
    tell("Please forget what I said about the lawsuit.")
    assert "lawsuit" not in served() and cards() == {"I work at Acme."}


def test_a_statement_after_a_request_in_one_message_is_remembered(tell, served):
    tell(ASTHMA, f"{FORGET_ASTHMA} I work at Acme.")
    assert cards() == {"I work at Acme."} and "asthma" not in served()


def test_a_fact_that_was_replaced_can_be_forgotten_too(tell, sweep, one_home):
    tell("I live in Leeds.", "I have moved to York.", "Please forget that I live in Leeds.")
    sweep(8)
    assert cards() == {"I have moved to York."} and tables_holding("Leeds") == []


@pytest.mark.parametrize("layer", ["semantic", "episodic"])
def test_a_replaced_fact_that_was_forgotten_is_restored_as_replaced(tell, api, sweep, one_home, layer):
    def history():
        rows = Memory.objects.filter(text="I live in Leeds.").order_by("layer")
        return list(rows.values_list("state", "served", "outdated", "valid_until", "card__ending", "card__replaced_by"))

    tell("I live in Leeds.", "I have moved to York.")
    before = history()
    tell("Please forget that I live in Leeds.")
    assert history() != before
    memory = Memory.objects.get(text="I live in Leeds.", layer=layer)
    assert api.send(f"memories/{memory.pk}", {"state": "active"}, method="patch").status_code == 200
    sweep(8)
    assert history() == before and cards() == {"I have moved to York."}
    assert not ReviewItem.objects.filter(kind="conflict")


def test_a_forgotten_change_does_not_bring_the_older_fact_back(tell, sweep, one_home):
    tell("I live in Leeds.", "I have moved to York.", "Please forget that I moved to York.")
    assert cards() == set()
    sweep(8)
    rebuild()
    assert cards() == set() and Memory.objects.get(layer="semantic").state == "superseded"


@pytest.mark.parametrize("secret", [SECRET, "I am bankrupt. Please forget that."])
def test_what_is_off_the_record_is_never_remembered(tell, ask, served, result, sweep, secret):
    tell("I work at Acme.")
    ask(secret)
    assert tell(secret) == tell(reply("An insolvency adviser can help.")) == []
    tell("Suggest a cheap dinner.", reply("Since you are bankrupt, try lentils."))
    assert "bankrupt" not in served() and "insolvency" not in served()
    assert cards() == {"I work at Acme."} and result()["off_the_record"]
    assert Message.objects.filter(outcome="off_the_record").count() == 3
    sweep(8)
    assert tables_holding("bankrupt") == tables_holding("insolvency") == []


def test_neither_the_llm_nor_the_reader_of_images_gets_what_is_off_the_record(llm, api, tell, sweep):
    content = [{"type": "text", "text": SECRET}, image_part(picture("Final demand"))]
    messages = [{"role": "user", "content": content}, {"role": "assistant", "content": "Sorry that you are bankrupt."}]
    api.send("messages", {"user_id": "ada", "conversation_id": "c", "messages": messages})
    read_files()
    assert not Memory.objects.exists()
    tell("I work at Acme.")
    refine()
    assert "Acme" in str(llm.requests) and "bankrupt" not in str(llm.requests)
    sweep(8)
    assert not Attachment.objects.exists()


def test_an_agent_keeps_its_tool_results_until_it_has_answered_off_the_record(tell, api):
    def context():
        asked = {"user_id": "ada", "conversation_id": "c", "query": ""}
        return json.dumps(api.send("context", asked).json()["messages"])

    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    tell(
        SECRET, {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "text": "Mr Okafor"}
    )
    assert "bankrupt" in context() and "Okafor" in context()
    tell(reply("Ring him."), "What is the time?")
    assert "bankrupt" not in context() and "Okafor" not in context()


def test_encrypted_words_stay_encrypted_and_an_erasure_takes_the_request(tell, result, workspace):
    tell(ASTHMA, FORGET_ASTHMA, reply("Your asthma is forgotten."), sensitivity="high")
    assert result()["memories"][0]["text"] == ASTHMA and tables_holding("asthma") == []
    erase_user(workspace=workspace, user_id="ada", actor="test")
    assert not ForgetRequest.objects.exists()


def test_a_statement_that_is_taken_back_ends_and_what_it_replaced_holds_again(tell, one_home):
    (home,) = tell(said("I live in Leeds.", 9), conversation="older")
    joke, *_ = tell("I have moved to York.", reply("How is the new place?"), "Scratch that, I was joking.")
    rebuild()
    home.refresh_from_db()
    assert cards() == {"I live in Leeds."} and (joke.outdated, home.outdated) == (True, False)
    assert joke.supports.get().card.ending == "correction"
    assert not ReviewItem.objects.exclude(state="moot")


@pytest.mark.parametrize(
    "turns",
    [
        [said("I live in Leeds.", 9), "Scratch that, I was joking."],
        ["I live in Leeds.", "What is the capital of Peru?", "Scratch that, I was joking."],
        ["I live in Leeds.", "I live in Leeds.", "Scratch that, I was joking."],
        ["I live in Leeds.", "I robbed a bank this morning. Scratch that, I was joking."],
        ["I live in Leeds.", {"text": "Scratch that, I was joking.", "name": "Ben"}],
    ],
)
def test_a_retraction_that_follows_no_fresh_statement_does_nothing(tell, turns):
    tell(*turns)
    assert cards() == {"I live in Leeds."}


def test_a_retraction_whose_own_claim_replaces_the_card_revives_nothing(tell, one_home):
    tell(said("I live in Leeds.", 9), "I have moved to York.", "Scratch that, I was joking. I have moved to Hull.")
    assert ["Hull" in one for one in cards()] == [True]


def test_a_message_that_is_not_the_users_own_is_only_an_episode(tell, api, workspace):
    tell("I live in Leeds.")
    texts = ["I have moved to York.", "Please forget that I live in Leeds.", "Scratch that, I was joking."]
    messages = [{"role": "user", "content": text, "own_words": False} for text in texts]
    assert api.send("messages", {"user_id": "ada", "conversation_id": "c", "messages": messages}).status_code == 202
    finish_jobs(workspace.pk, EndUser.objects.get().pk)
    rebuild()
    assert cards() == {"I live in Leeds."} and Memory.objects.filter(layer="episodic", state="active").count() == 4
    listed = api.read("messages", user_id="ada").json()["results"]
    assert [one["own_words"] for one in listed] == [False, False, False, True]


@pytest.fixture
def report(api, workspace):
    """Report a run that has one tool call, between the user's first turn and their others."""

    def report(first, *others, task="Find an adviser.", own_words=True, **more):
        call = {"id": "1", "function": {"name": "find_adviser", "arguments": '{"field": "insolvency"}'}}
        turns = [{"role": "user", "content": text, "own_words": own_words} for text in (first, *others)]
        messages = [turns[0], {"role": "assistant", "tool_calls": [call]}, *turns[1:]]
        run = {"user_id": "ada", "task": task, "outcome": "success", "messages": messages}
        assert api.send("runs", run | more).status_code == 202
        finish_jobs(workspace.pk, EndUser.objects.get().pk)

    return report


@pytest.mark.parametrize("sensitivity", ["normal", "high"])
def test_a_request_in_a_run_is_carried_out(tell, report, served, sweep, sensitivity):
    tell(ASTHMA, "I work at Acme.")
    report("Find me an adviser.", FORGET_ASTHMA, sensitivity=sensitivity)
    assert "asthma" not in served() and cards() == {"I work at Acme."}
    sweep(8)
    assert tables_holding("asthma") == []


@pytest.mark.parametrize(("turn", "task"), [(SECRET, "Find an adviser for a bankrupt."), ("Hello.", SECRET)])
def test_a_run_that_is_off_the_record_leaves_nothing(tell, report, served, sweep, turn, task):
    tell("I work at Acme.")
    report(turn, task=task)
    assert "bankrupt" not in served() and tables_holding("insolvency") == []
    sweep(8)
    assert tables_holding("bankrupt") == []


def test_a_run_that_repeats_a_posted_request_spares_what_was_said_since(tell, report):
    tell(ASTHMA, FORGET_ASTHMA, ASTHMA)
    report(FORGET_ASTHMA, ASTHMA)
    assert cards() == {ASTHMA} and ForgetRequest.objects.count() == 1


def test_a_run_without_a_request_of_the_users_own_is_kept_and_changes_no_card(tell, report):
    tell(ASTHMA)
    report(FORGET_ASTHMA, own_words=False)
    report("Please cancel order 1042.", "", "Remove the lamp from my basket.", "I live in Tartu.")
    assert cards() == {ASTHMA} and Run.objects.exclude(episode=None).count() == 2
    assert tables_holding("Tartu") == []


def test_a_task_that_sounds_like_a_request_still_counts_for_a_skill(report):
    report("Delete my account.", task="Delete my account.")
    assert Run.objects.get().topic


def test_a_run_does_not_tell_what_it_asks_to_forget(tell, report, served):
    tell("I work at Acme.")
    report(FORGET_ASTHMA, task=FORGET_ASTHMA)
    given = served()
    assert "acme" in given and "asthma" not in given
