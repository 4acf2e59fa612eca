from datetime import UTC, datetime

import pytest

from services.recall.traces import inspect
from tests.support.blocks import items_of
from tests.support.policies import set_policy

FRAMES = "\n".join(f"    at com.shop.Basket.total{n}(Basket.java:{n + 40})" for n in range(4))


def outcomes(recalled):
    seen = inspect(recalled.trace)
    return {seen.records[one.memory_id].text: one.outcome for one in seen.candidates if one.layer == "episodic"}


@pytest.fixture
def generous(workspace):
    """So that what is dropped is not dropped for its odds."""
    set_policy(workspace, {"threshold": {"least_odds": 0, "silent_below": 0}})


def track(number, state):
    call = {"id": number, "function": {"name": "get_order", "arguments": f'{{"id": "{number}"}}'}}
    result = {"role": "tool", "tool_call_id": number, "text": f'{{"state": "{state}"}}'}
    return f"Where is order {number}?", {"role": "assistant", "tool_calls": [call]}, result


def test_an_id_that_was_never_mentioned_loads_no_look_alike(tell, ask):
    for number, state in (("5108", "packed"), ("6342", "lost"), ("7719", "returned")):
        tell(*track(number, state), conversation=number)
    assert ask("Where is order 8850?").context == ""
    known = ask("Where is order 6342?").context
    assert "lost" in known and "5108" not in known and "7719" not in known


def test_a_call_gives_way_to_its_result(generous, tell, ask):
    tell(*track("5108", "packed"))
    found = outcomes(ask("What is the state of order 5108?"))
    assert [found[f'get_order({{"id": "5108"}}){end}'] for end in ("", ' → {"state": "packed"}')] == [
        "duplicate",
        "loaded",
    ]


def test_an_echo_is_dropped_and_a_reply_that_adds_something_is_not(generous, tell, ask):
    echo, news = "Noted, your spare key is under the blue pot.", "A locksmith cuts a spare key for 12 euros."
    tell("My spare key is under the blue pot.", *({"role": "assistant", "text": text} for text in (echo, news)))
    found = outcomes(ask("Where is my spare key?"))
    assert (found[echo], found[news]) == ("duplicate", "loaded")


def test_an_answer_in_its_questions_words_is_no_echo(generous, tell, ask):
    answer = "Use sqlite for the billing service."
    tell("Which database for the billing service?", {"role": "assistant", "text": answer})
    assert outcomes(ask("Which database does billing use?"))[answer] == "loaded"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("I do apologise for all this bother, and I am grateful that you have been so patient.", "says_nothing"),
        ("实在对不住，让您费心了，谢谢您的体谅。", "says_nothing"),
        ("I do apologise, the warehouse sent the wrong lamp and will collect it.", "loaded"),
    ],
)
def test_an_apology_loads_only_if_it_tells_something(generous, tell, ask, reply, outcome):
    tell("The lamp that came is the wrong colour.", {"role": "assistant", "text": reply})
    assert outcomes(ask("What happened with my lamp?"))[reply] == outcome


def test_stack_frames_load_only_with_their_error(generous, tell, ask):
    tell(FRAMES, error := f"ArithmeticException: / by zero\n{FRAMES}")
    found = outcomes(ask("Why did the basket total fail?"))
    assert (found[FRAMES.strip()], found[error]) == ("says_nothing", "loaded")


def test_higher_odds_load_less_and_the_budget_is_no_target(workspace, tell, ask):
    tell(*(f"The {tree} in the park was pruned." for tree in ("oak", "ash", "elm", "lime", "yew")), "I like tea.")
    sizes = []
    for least in (0.001, 0.1, 0.999):
        set_policy(workspace, {"threshold": {"least_odds": least}})
        recalled = ask("When was the oak pruned?")
        assert all(one.odds >= least for one in recalled.memories)
        sizes.append(recalled.trace.tokens)
    assert 200 > sizes[0] > sizes[1] > sizes[2] == 0


def test_a_list_comes_whole_and_in_order_or_says_that_more_matched(tell, ask):
    titles = ["Middlemarch", "Dune", "Persuasion", "Beloved", "Solaris", "Rebecca"]
    for month, title in reversed(list(enumerate(titles, start=1))):
        at = datetime(2025, month, 3, tzinfo=UTC)
        tell({"text": f"I finished reading {title} on the train.", "at": at}, conversation=title)
    whole, cut = (ask("Which novels have I finished? Name them all.", budget_tokens=n) for n in (None, 110))
    assert [item.text.split()[3] for item in items_of(whole.context)] == titles
    assert whole.more == 0 and "more_matched" not in whole.context
    assert cut.more == len(titles) - len(cut.memories) > 0 and f'count="{cut.more}"' in cut.context
    assert cut.trace.tokens <= 110 and inspect(cut.trace).exact


def test_a_memory_with_all_of_a_requests_words_is_not_silenced(tell, ask):
    tell("[Zbyszek]: I work in Torun.", "[Ife]: I took up rowing last month.")
    assert "Torun" in ask("Where does Zbyszek work?").context


def test_a_speaker_is_known_by_their_first_name(tell, ask):
    tell({"text": "I took up fencing.", "name": "Ines Duarte"}, {"text": "I took up rowing.", "name": "Tom Hale"})
    recalled = ask("Which sport did Ines take up?")
    assert recalled.trace.reading["speakers"] == ["Ines Duarte"] and "fencing" in recalled.memories[0].record.text
