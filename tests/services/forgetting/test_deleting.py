import pytest

from layers.core.errors import LeaseLost
from layers.core.jobs import Lease, finish_jobs
from layers.core.models import EndUser, Job, Memory, Revision
from layers.procedural.models import Run
from layers.semantic.rebuilding import reextract
from layers.working.models import Conversation, Message
from services.writing.closing import close_conversation
from tests.support.tables import tables_holding


def cards():
    return set(Memory.objects.filter(layer="semantic").values_list("text", flat=True))


@pytest.fixture
def delete(api):
    def delete(word, layer="semantic"):
        (memory,) = [one for one in Memory.objects.filter(layer=layer).exclude(kind="summary") if word in one.text]
        reply = api.send(f"memories/{memory.pk}", method="delete")
        assert reply.status_code == 200, reply.json()
        assert api.read(f"memories/{memory.pk}").status_code == 404
        return reply.json()["deleted"]

    return delete


@pytest.mark.parametrize(
    ("said", "word", "echo", "question", "rest"),
    [
        (
            "I love quinces. I work at Acme.",
            "quinces",
            "Quinces, how nice! And Acme too.",
            "Do I love quinces?",
            "Acme",
        ),
        ("我喜欢吃榴莲。我住在成都。", "榴莲", "原来你喜欢吃榴莲！成都很好。", "我喜欢吃榴莲吗？", "成都"),
    ],
)
def test_a_cards_statement_goes_from_every_table_and_the_rest_stays(
    tell, ask, api, delete, workspace, said, word, echo, question, rest
):
    tell(said, {"role": "assistant", "text": echo}, "It's decided: the launch is on 14 March.")
    tell({"role": "system", "text": ask(question).context}, conversation="other")
    api.send("context", {"user_id": "ada", "conversation_id": "c", "query": said})
    end_user = EndUser.objects.get()
    close_conversation(conversation=Conversation.objects.get(external_id="c"), actor="test")
    finish_jobs(workspace.pk, end_user.pk)
    assert word in Memory.objects.get(kind="summary").text

    assert delete(word)["messages"] == 3
    finish_jobs(workspace.pk, end_user.pk)
    reextract(end_user=end_user, apply=True, actor="test")
    assert tables_holding(word) == []
    assert rest in Message.objects.get(position=0, role="user").text and rest in str(cards())
    assert "14 March" in Memory.objects.get(kind="summary").text


def answer(text):
    return {"role": "assistant", "text": text}


@pytest.mark.parametrize(
    ("said", "word", "later", "elsewhere", "level"),
    [
        ("I'm allergic to shellfish.", "shellfish", "It has no shellfish.", "You are allergic to shellfish.", "normal"),
        ("我对花生过敏。", "花生", "我会备注不要花生。", "记得你对花生过敏。", "normal"),
        ("My name is Adaeze Okonkwo.", "Okonkwo", "Enjoy, Ms Okonkwo.", "Your name is Adaeze Okonkwo.", "high"),
    ],
)
def test_the_assistants_later_echoes_go_too(tell, delete, said, word, later, elsewhere, level):
    tell(said, answer("Noted."), "Somewhere cheap, please.", answer(f"{later} Try Bundobust."), sensitivity=level)
    tell("What do you know of me?", answer(elsewhere), conversation="2", sensitivity=level)
    delete(word)
    left = str([*Message.objects.values_list("text"), *Revision.objects.values_list("text")])
    assert word not in left and "Try Bundobust." in left and tables_holding(word) == []


def test_what_the_assistant_says_of_another_fact_with_the_same_words_stays(tell, delete):
    kept = ["Leeds University is large.", "Leeds has a fine market."]
    tell("I live in Leeds.", "I work at Leeds University.", answer(kept[0]))
    tell("Name a market town.", answer(kept[1]), conversation="2")
    delete("live")
    assert list(Message.objects.filter(role="assistant").order_by("pk").values_list("text", flat=True)) == kept


def test_every_mention_and_earlier_wording_goes(tell, api, delete):
    tell("My dog is called Zorblax.", conversation="1")
    tell("Yes, my dog is called Zorblax!", conversation="2")
    api.send(f"memories/{Memory.objects.get(layer='semantic').pk}", {"text": "My dog is called Rex."}, "patch")
    delete("Rex")
    assert tables_holding("zorblax") == tables_holding("called Rex") == []


def test_deleting_an_episode_takes_the_cards_that_rest_on_it_alone(tell, delete):
    tell("I love quinces. I love sailing.", conversation="1")
    tell("I really love sailing.", conversation="2")
    delete("quinces", "episodic")
    assert tables_holding("quinces") == [] and Memory.objects.filter(text="I really love sailing.").exists()


def test_a_short_answer_goes_only_from_its_own_message(tell, delete):
    tell({"role": "assistant", "text": "Where do you live?"}, "York")
    tell("My sister visited York last year.", conversation="2")
    delete("live")
    assert list(Message.objects.filter(role="user").order_by("pk").values_list("text", flat=True)) == [
        "",
        "My sister visited York last year.",
    ]


def test_a_repeated_post_and_a_job_in_flight_do_not_bring_it_back(tell, post, delete, workspace):
    tell({"id": "m1", "text": "I love quinces."})
    lease = Lease.claim(Job.objects.get(pk=post("I love quinces. I love chess.", conversation="2").job_id))
    delete("quinces")
    with pytest.raises(LeaseLost), lease.commit():
        pass
    assert post({"id": "m1", "text": "I love quinces."}).duplicates == 1
    finish_jobs(workspace.pk, EndUser.objects.get().pk)
    assert cards() == {"I love chess."} and tables_holding("quinces") == []


def test_the_other_side_of_a_conflict_is_active_again(tell, delete):
    tell("My birthday is on 3 May.", conversation="1")
    tell("My birthday is on 9 October.", conversation="2")
    delete("October")
    assert Memory.objects.get(layer="semantic").state == "active"


def test_a_tool_call_and_a_result_can_be_deleted(tell, delete):
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"who": "Zorblax"}'}}
    tell({"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "text": "Lives in Qarth"})
    delete("Qarth", "episodic")
    delete("Zorblax", "episodic")
    assert tables_holding("qarth") == tables_holding("zorblax") == []


def test_a_runs_episode_takes_its_run_and_a_skill_is_refused(candidate, run, api, delete):
    run(task="Please refund my Zorblax order.")
    delete("Zorblax", "episodic")
    candidate.refresh_from_db()
    assert (tables_holding("zorblax"), Run.objects.count(), candidate.successes) == ([], 3, 3)
    assert api.send(f"memories/{candidate.pk}", method="delete").status_code == 403


@pytest.mark.parametrize(
    ("said", "word", "stating", "staying"),
    [
        ("I live in Cork. My brother lives in Cork.", "I live", "You live in Cork.", "Your brother lives in Cork."),
        ("I have asthma.", "asthma", "Since you have asthma, skip the sauna.", "Asthma is common."),
        ("我有哮喘。", "哮喘", "因为你有哮喘，别去桑拿。", "哮喘很常见。"),
    ],
)
def test_a_reply_in_another_conversation_loses_what_states_it(tell, delete, said, word, stating, staying):
    tell(said)
    tell("What do you suggest?", answer(f"{stating} {staying}"), conversation="2")
    delete(word)
    assert Message.objects.get(role="assistant").text == staying and tables_holding(stating) == []


def test_the_users_own_paraphrase_goes_too(tell, delete):
    tell("I have asthma.")
    tell("Would a cat set off my asthma? I saw a nice tabby.", conversation="2")
    delete("I have")
    assert tables_holding("asthma") == [] and Message.objects.filter(text="I saw a nice tabby.").exists()


def test_a_thing_that_the_assistant_spoke_of_first_stays_in_its_later_replies(tell, delete):
    code = "Count the figs like this:\n\n    def total():\n        return 1"
    tell(answer("Here is a recipe with figs."), "I love figs.", answer("Glad you love figs!"), "And totals?")
    tell(answer(f"You love figs. {code}"))
    delete("I love")
    replies = Message.objects.filter(role="assistant").order_by("pk").values_list("text", flat=True)
    assert list(replies)[1:] == ["", code]
