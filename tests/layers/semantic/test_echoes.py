"""What repeats a replaced fact is outdated with it."""

from layers.core.models import Memory, ReviewItem
from layers.semantic import conflicts, editing
from layers.semantic.models import Card
from services.forgetting.deleting import delete_memory

OSLO, MOVED = "I live in Oslo.", "I moved to Rome."
ECHO = "Got it, you live in Oslo."
ADVICE = (
    "Since you live in Oslo, sow the tomatoes indoors in March, prick them out when they have two true leaves, "
    "harden them off for a fortnight in late May, and feed them with potash every week once the first truss has set."
)


def reply(text):
    return {"role": "assistant", "text": text}


def outdated():
    return set(Memory.objects.filter(layer="episodic", outdated=True).values_list("text", flat=True))


def test_an_echo_is_outdated_while_the_replacement_stands(tell, ask):
    tell(OSLO, reply(ECHO))
    tell(MOVED, reply("So you live in Rome now, not Oslo."), conversation="later")
    assert outdated() == {OSLO, ECHO}

    item = ReviewItem.objects.get()
    conflicts.decide(item=item, decision=conflicts.ConflictDecision.OLD, actor="reviewer")
    assert outdated() == set()

    conflicts.undo(item=item, actor="reviewer")
    assert outdated() == {OSLO, ECHO}


def test_a_chinese_echo_is_outdated(tell):
    tell("我住在成都。", reply("好的，你住在成都，我记下了。"), "我搬到杭州了。")

    assert outdated() == {"我住在成都。", "好的，你住在成都，我记下了。"}


def test_a_reply_that_rewords_the_value_is_outdated_too(tell):
    tell("体检约在3月9号上午", reply("收到，3月9日上午去体检。"), "体检改到3月20号下午了")

    assert outdated() == {"体检约在3月9号上午", "收到，3月9日上午去体检。"}


def test_a_passing_mention_and_a_text_with_the_new_fact_stay_current(tell):
    tell(OSLO, reply("You live in Oslo, and Rome is a day's journey away."))
    tell("When do I sow tomatoes?", reply(ADVICE), "How far is Drammen?", reply("Drammen is 25 miles from Oslo."))
    tell(MOVED)

    assert outdated() == {OSLO}


def test_an_echo_that_is_corrected_or_cut_is_current(tell):
    *_, first, _, second = tell(OSLO, reply(ECHO), "Where is my home?", reply("You live in Oslo. Bring an umbrella."))
    tell(MOVED)
    assert {first.text, second.text} < outdated()

    editing.correct(memory=first, text="Got it, thank you for telling me.", actor="reviewer")
    assert first.text not in outdated()

    delete_memory(memory=Card.objects.get(memory__text=OSLO).memory, actor="reviewer")
    second.refresh_from_db()
    assert (second.text, second.outdated) == ("Bring an umbrella.", False)
