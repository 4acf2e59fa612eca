import gzip
import json
import re
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from layers.core.errors import InvalidInput
from layers.core.models import Memory, Workspace
from layers.core.policy import Policy, Weights, policy_of, publish_policy
from layers.semantic.knowledge import Rule, write_knowledge
from services.evaluation.benchmark import SIGNALS, examples_of, load_history
from services.evaluation.suites import History, read_suite

FACTS = {
    "What instrument do I play?": "I play the oboe.",
    "What is my cat called?": "My cat is called Miso.",
    "Where do I work?": "I work at a bakery.",
    "我住在哪里？": "我住在苏州。",
}


def history(name):
    texts = [*FACTS.values(), *(f"Shelf {n} holds spare cables." for n in range(15))]
    return {
        "id": name,
        "messages": [{"id": n, "conversation_id": n, "role": "user", "content": text} for n, text in enumerate(texts)],
        "questions": [{"query": query, "evidence": [n]} for n, query in enumerate(FACTS)],
    }


LINES = [json.dumps(history(name), ensure_ascii=False) for name in "ab"]


def test_the_command_repairs_bad_weights_and_publishes_them(workspace, tmp_path):
    publish_policy(workspace=workspace, policy=Policy(weights=Weights(meaning=-30)), actor="test")
    (path := tmp_path / "suite.jsonl").write_text("\n".join(LINES), encoding="utf-8")
    call_command("fit_weights", path, publish="test", stdout=(said := StringIO()))

    before, held_out = map(float, re.search(r"now ([\d.]+), fitted ([\d.]+)", said.getvalue()).groups())
    assert before < 0.5 < 0.9 < held_out
    assert policy_of(Workspace.objects.get()).weights.meaning > 0


def test_the_command_publishes_nothing_that_it_could_not_check(workspace, tmp_path):
    (path := tmp_path / "suite.jsonl").write_text(LINES[0], encoding="utf-8")
    with pytest.raises(CommandError, match="nothing was published"):
        call_command("fit_weights", path, publish="test", stdout=StringIO())
    assert Workspace.objects.get().policy_version == 1


def test_a_card_stands_for_its_message_and_a_memory_without_one_is_only_a_rival(workspace, run):
    suite = History.model_validate(history("ada"))
    end_user = load_history(workspace, "ada", suite)
    write_knowledge(workspace=workspace, content=Rule(action="Ask which instrument they play."), actor="test")
    run(user="ada")
    assert Memory.objects.filter(end_user=end_user, sources=None).exists()

    cat = list(examples_of(suite, end_user, Policy()))[1]
    assert sorted(cat.signals[cat.wanted[0], SIGNALS.index("card")]) == [0, 1]


def test_publishing_to_an_unknown_workspace_is_refused_before_the_work(db, tmp_path):
    (path := tmp_path / "suite.jsonl").write_text(LINES[0], encoding="utf-8")
    with pytest.raises(CommandError, match="no workspace named 'nowhere'"):
        call_command("fit_weights", path, publish="nowhere")


@pytest.mark.parametrize(
    "content",
    [
        "\r\n\r\n".join(LINES).encode("utf-8-sig"),
        "\n".join(LINES).encode("utf-16"),
        gzip.compress("\n".join(LINES).encode()),
    ],
    ids=["bom-crlf-blank-lines", "utf-16", "gzip"],
)
def test_a_suite_reads_the_same_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "suite").write_bytes(content)
    assert [one.questions[-1].query for one in read_suite(path)] == ["我住在哪里？"] * 2


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (f"{LINES[0]}\n{{".encode(), "line 2: Invalid JSON"),
        (LINES[0].replace('"evidence": [0]', '"evidence": [99]').encode(), "evidence '99'"),
        (LINES[0].replace('"role": "user", ', "", 1).encode(), "messages.0.role"),
        (b"\x89PNG\r\n\x1a\n\0\0", "save it as UTF-8"),
        (gzip.compress(LINES[0].encode())[:-9], "cannot be read"),
        (b"", "no questions"),
        (f"[{LINES[0]}]".encode(), "is a JSON array"),
    ],
    ids=["json", "evidence", "field", "encoding", "cut-off", "empty", "array"],
)
def test_a_broken_suite_is_refused_with_the_place_and_cause(tmp_path, content, told):
    (path := tmp_path / "suite").write_bytes(content)
    with pytest.raises(InvalidInput, match=told):
        read_suite(path)
