import pytest

from layers.core.models import Memory
from tests.memoryhub.api.replies import ok, refused, texts

RULE = {"kind": "rule", "condition": {"plan": ["pro", "team"], "trial": False}, "action": "Offer a call back."}


@pytest.fixture
def recalled(api):
    return lambda query, **fields: texts(
        ok(api.send("recall", {"user_id": "bo", "query": query, **fields}))["memories"]
    )


def test_rules_load_by_priority_for_the_facts_that_they_match(reviewer, ask, recalled):
    high = ok(reviewer.send("knowledge", {**RULE, "priority": 5}))
    low = ok(reviewer.send("knowledge", {"kind": "rule", "condition": {"plan": "pro"}, "action": "Waive the fee."}))
    assert high["card"]["details"]["condition"] == {"plan": ["pro", "team"], "trial": ["false"]}
    assert set(recalled("My parcel is late.", facts={"plan": "Pro", "trial": False})) == set(texts([high, low]))
    context = ask("My parcel is late.", facts={"plan": ["pro"], "trial": ["false"]}).context
    assert context.index(high["text"]) < context.index(low["text"])
    assert recalled("My parcel is late.", facts={"plan": "free"}) == []


def test_cases_and_experts_are_recalled_for_any_user(reviewer, recalled):
    case = {"kind": "case", "problem": "CSV exports time out.", "solution": "Export one month at a time."}
    case = ok(reviewer.send("knowledge", case))
    expert = ok(reviewer.send("knowledge", {"kind": "expertise", "person": "Dana", "topic": "Kubernetes"}))
    assert recalled("Why does my export time out?") == [case["text"]]
    assert recalled("Who can help with Kubernetes?") == [expert["text"]]
    assert recalled("Where should we go for dinner?") == []


def test_a_rule_is_revised_by_its_fields_and_not_by_its_text(reviewer):
    rule = ok(reviewer.send("knowledge", RULE))

    def edit(route, **fields):
        return reviewer.send(f"{route}/{rule['id']}", fields, method="patch")

    revised = ok(edit("knowledge", condition={"region": "EU"}, version=1))
    assert (revised["text"], revised["version"]) == ("When region is EU: Offer a call back.", 2)
    assert edit("knowledge", priority=1, version=1).status_code == 409
    assert refused(edit("knowledge", topic="tax")) == "topic"
    assert refused(edit("knowledge", action=" ")) == "action"
    assert refused(edit("memories", text="Never call back.")) == "text"
    assert ok(edit("memories", state="archived"))["text"] == revised["text"]


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"kind": "habit"}, "kind"),
        ({"action": None}, "action"),
        ({"problem": "None."}, "problem"),
        ({"priority": 10**30}, "priority"),
        ({"condition": ["pro"]}, "condition"),
        ({"condition": {"plan": []}}, "condition"),
        ({"condition": {"plan": None}}, "condition"),
        ({"condition": {"": "pro"}}, "condition"),
        ({"condition": {"seats": {"over": 5}}}, "condition"),
        ({"condition": {"plan": "pro", "Plan": "team"}}, "condition"),
        ({"when": "x" * 1500, "action": "y" * 1500}, "action"),
    ],
)
def test_a_bad_rule_is_refused_by_name(reviewer, fields, name):
    assert refused(reviewer.send("knowledge", RULE | fields)) == name
    assert not Memory.objects.exists()
