import pytest

from layers.core.errors import InvalidInput
from layers.core.jobs import finish_jobs
from layers.core.models import LlmUse, Memory, ReviewItem
from layers.procedural.models import Skill
from layers.semantic import editing
from layers.working.models import Conversation
from services.llm import proposals
from services.writing import spot_checks
from services.writing.closing import close_conversation
from tests.support.llm import Raw, refine
from tests.support.policies import set_policy

REMARKS = [f"Here is another remark about the layout of page {n}, nothing that matters much." for n in range(39)]
STAGE = "The user wants teal for the cover, and made remarks about the layout of each page."
TASTES = ["sailing", "chess", "opera", "baking", "jazz", "hiking", "pottery", "cycling"]


def stage_reply(summary=STAGE, text="Teal for the cover."):
    def reply(request):
        if request["material"]["turns"][0]["turn"] > 1:
            return {"turns": [], "summary": "Remarks about the layout of pages."}
        return {"turns": [{"turn": 1, "points": [{"kind": "decision", "text": text}]}], "summary": summary}

    return reply


def state(api):
    return api.read("conversation", user_id="ada", conversation_id="c").json()


def test_ten_turns_get_points_and_a_summary_which_reach_the_context(llm, tell, api):
    llm.says("stage", stage_reply())
    tell("Teal, then, for the cover.", *REMARKS)
    assert refine().state == "done" and len(llm.asked("stage")) == 4
    assert state(api)["stages"][0]["text"] == STAGE
    assert ("decision", "Teal for the cover.") in [(one["kind"], one["text"]) for one in state(api)["points"]]
    asked = {"user_id": "ada", "conversation_id": "c", "query": "Next?", "budget_tokens": 700}
    built = api.send("context", asked).json()
    assert "11-20. summary: Remarks about" in built["messages"][0]["content"] and built["tokens"] <= 700


def test_an_invented_point_or_summary_leaves_the_extracted_one(llm, tell, api):
    llm.says("stage", stage_reply(f"{STAGE} Bruno pays 300 euros.", "Teal for the cover, by 5 March."))
    tell("Teal, then, for the cover.", *REMARKS[:9])
    before = state(api)
    assert refine().counts["discarded"] == 1 and state(api) == before


@pytest.fixture
def close(tell, workspace):
    def close(*turns):
        tell(*turns)
        conversation = Conversation.objects.get()
        close_conversation(conversation=conversation, actor="test")
        finish_jobs(workspace.pk, conversation.end_user_id)
        refine()
        return Memory.objects.get(kind="summary")

    return close


def test_a_closed_conversations_summary_is_reworded_and_follows_its_resumption(llm, close):
    llm.says("summary", {"summary": "The launch was decided for 14 March."}, Raw(500))
    summary = close("It's decided: the launch is on 14 March.")
    assert (summary.text, summary.extractor) == ("The launch was decided for 14 March.", "llm:scripted")
    assert close("Thanks!").text == summary.text
    resumed = close("The budget must stay under 9000 euros.")
    assert "9000" in resumed.text and resumed.extractor == "rules"


def test_a_summary_with_an_invented_figure_waits_for_review(llm, close):
    llm.says("summary", {"summary": "The launch was decided for 15 March."})
    summary = close("It's decided: the launch is on 14 March.")
    item = ReviewItem.objects.get(kind="proposal")
    assert "14 March" in summary.text
    proposals.decide(item=item, decision=proposals.ProposalDecision.ACCEPT, actor="rita")
    assert "15 March" in Memory.objects.get(kind="summary").text
    proposals.undo(item=item, actor="rita")
    assert Memory.objects.get(kind="summary").text == summary.text


def test_a_short_profile_loads_when_cards_overflow_and_goes_when_one_changes(llm, tell, ask, workspace):
    profile = "Lives in Oslo. Loves sailing, chess, opera, baking and jazz."
    llm.says("profile", {"summary": profile})
    tell("I live in Oslo.", *(f"I love {taste}." for taste in TASTES))
    refine()
    assert not llm.asked("profile")
    set_policy(workspace, {"budget": {"semantic": 120}})
    tell("I love rowing.", conversation="2")
    refine()
    assert profile in ask("What do I love?", budget_tokens=75).context
    assert profile not in ask("What is the capital of Peru?").context
    tell("I love sailing.", conversation="3")
    refine()
    assert len(llm.asked("profile")) == 1
    tell("I moved to Lima.", conversation="4")
    assert profile not in ask("What do I love?", budget_tokens=75).context


@pytest.fixture
def portrait(llm, tell, workspace):
    llm.says("profile", {"summary": "Lives in Oslo. Loves sailing and chess."})
    set_policy(workspace, {"budget": {"semantic": 120}})
    tell("I live in Oslo.", *(f"I love {taste}." for taste in TASTES))
    refine()
    return Memory.objects.get(kind="portrait")


def test_a_short_profile_is_no_ordinary_card(portrait, ask, find, api, workspace):
    assert portrait.text not in find(portrait.text)
    assert portrait.text not in ask(portrait.text, budget_tokens=4000).context
    assert portrait.text not in api.read("profile", user_id="ada").text
    assert portrait not in [item.memory for item in spot_checks.draw(workspace=workspace, actor="test")]
    assert portrait.text in ask("What do I love?", budget_tokens=75).context
    set_policy(workspace, {"agents_share_memories": False})
    assert portrait.text not in ask("What do I love?", budget_tokens=75).context


def test_a_persons_profile_is_not_replaced_and_still_ends_with_a_card(portrait, tell, llm):
    editing.correct(memory=portrait, text="I live in Oslo.", actor="rita")
    tell("I love rowing.", "I love tango.", "I love knitting.", conversation="2")
    refine()
    assert (len(llm.asked("profile")), portrait.kind, portrait.card.entity) == (1, "portrait", None)
    editing.archive(memory=Memory.objects.get(layer="semantic", text="I love chess."), actor="rita")
    assert Memory.objects.get(pk=portrait.pk).state == "archived"
    with pytest.raises(InvalidInput, match="cannot be restored"):
        editing.restore(memory=portrait, actor="rita")


def test_a_rewrite_is_counted_after_its_recalls_transaction(llm, ask, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        ask("What do I drive?", depth="deep")
        assert not LlmUse.objects.exists()
    assert list(LlmUse.objects.values_list("purpose", "calls")) == [("query", 1)]


def test_a_mined_candidate_gets_a_name_and_only_the_cautions_that_hold(llm, run):
    cautions = ["Check the order before you refund it.", "Refunds over 500 euros need Martha."]
    llm.says("skill", {"name": "Refund A Customer Order", "cautions": cautions})
    run(times=3)
    assert refine().state == "done"
    skill = Skill.objects.get()
    assert (skill.name, skill.state, skill.memory.extractor) == ("Refund A Customer Order", "candidate", "llm:scripted")
    assert cautions[0] in skill.content.cautions and cautions[1] not in skill.content.cautions
    assert "1001" not in str(llm.asked("skill"))


def test_only_a_deep_recall_has_its_query_rewritten(llm, tell, ask):
    llm.says("query", {"query": "What do I drive? car vehicle hatchback"})
    tell("My hatchback is green.")
    assert not ask("What do I drive?").trace.reading["rewritten_by"] and not llm.asked("query")
    deep = ask("What do I drive?", depth="deep")
    assert "hatchback" in deep.trace.rewritten_query and deep.trace.reading["rewritten_by"] == "llm:scripted"
    assert "green" in deep.context


@pytest.mark.parametrize("reply", [Raw(500), "blah", {"query": "bananas"}, {"query": "What does Bruno drive?"}])
def test_a_deep_recall_goes_on_without_a_rewrite_and_says_so(llm, ask, reply):
    llm.says("query", reply)
    trace = ask("What do I drive?", depth="deep").trace
    assert trace.rewritten_query == "What do I drive?" and "LLM" in trace.reading["rewrite_failure"].replace(
        "model", "LLM"
    )


def test_after_a_failure_recalls_stop_waiting_for_the_llm(llm, ask):
    ask("What do I drive?", depth="deep"), ask("What do I drive?", depth="deep")
    assert len(llm.asked("query")) == 1
