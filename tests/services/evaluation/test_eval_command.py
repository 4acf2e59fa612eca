import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from layers.core.errors import InvalidInput
from layers.core.models import Memory, Workspace
from layers.semantic import editing
from services.evaluation.models import Evaluation
from services.evaluation.suites import read_suite
from tests.support.evaluations import expect

SAMPLE = {
    "sample_id": "conv-1",
    "conversation": {
        "speaker_a": "Nora",
        "session_10_date_time": "9:05 am on 2 June, 2023",
        "session_10": [{"speaker": "Ivo", "dia_id": "D10:1", "text": "Look!", "blip_caption": "a red canoe"}],
        "session_2_date_time": "1:56 pm on 8 May, 2023",
        "session_2": [{"speaker": "Nora", "dia_id": "D2:1", "text": "I adopted a greyhound called Pip."}],
        "session_11_date_time": "9:05 am on 3 June, 2023",
    },
    "qa": [
        {"question": "What dog did Nora adopt?", "answer": 2023, "evidence": ["D2:01; D7:7"], "category": 4},
        {"question": "What dog did Nora adopt?", "evidence": ["D:10:1 D2:1"], "category": 1},
        {"question": "What dog did Ivo adopt?", "evidence": ["D2:1"], "category": 5},
        {"question": "Would she like cats?", "evidence": [], "category": 3},
    ],
}


def run(*arguments, out=None):
    call_command("eval", *map(str, arguments), stdout=(out := out or StringIO()))
    return out.getvalue()


@pytest.fixture
def locomo(tmp_path):
    (path := tmp_path / "locomo.json").write_text(json.dumps([SAMPLE], indent=2))
    return path


def test_locomos_own_file_is_read_with_its_sloppy_labels(locomo):
    (history,) = read_suite(locomo)
    assert [one.content for one in history.messages][1] == "Look! [photo: a red canoe]"
    assert [one.evidence for one in history.questions] == [["D2:1"], ["D10:1", "D2:1"]]
    locomo.write_text(locomo.read_text().replace("1:56 pm on", "one day in"))
    with pytest.raises(InvalidInput, match="sample 1: session_2_date_time"):
        read_suite(locomo)


def test_a_suite_runs_in_a_scratch_workspace_that_is_then_gone(db, locomo):
    report = json.loads(run(locomo, "--json", "--floor", "recall@10=1"))
    (result,) = report["results"]
    assert (report["passed"], result["questions"], list(result["groups"])) == (True, 2, ["multi-hop", "single-hop"])
    assert not Workspace.objects.filter(name__startswith="scratch").exists() and not Memory.objects.exists()


def test_a_workspace_below_the_floor_sets_the_exit_code_and_still_prints_its_figures(workspace, tell):
    (key,) = tell("The spare key is under the blue flowerpot.")
    expect("Where is the spare key?", key)
    assert "in_prompt      1.000" in run("test", "--floor", 1)
    editing.archive(memory=key, actor="test")
    with pytest.raises(CommandError, match="below the floor") as failed:
        run("test", "--floor", 0.9, "--json", out=(out := StringIO()))
    assert failed.value.returncode == 3 and "forgotten" in json.loads(out.getvalue())["results"][0]["alert"]
    with pytest.raises(CommandError, match="no question measures kept_out"):
        run("test", "--floor", "kept_out=1", "--depth", "fast")
    assert list(Evaluation.objects.order_by("at").values_list("trial", flat=True)) == [False, False, True]


@pytest.mark.parametrize("arguments", [["nowhere"], *(["test", "--floor", one] for one in ("85", "nan", "speed=1"))])
def test_a_wrong_argument_is_refused(workspace, arguments):
    with pytest.raises(CommandError, match=r"no workspace or file|--floor"):
        run(*arguments)


def test_a_suites_encoding_is_told_and_can_be_named(db, locomo):
    locomo.write_bytes(json.dumps([SAMPLE], ensure_ascii=False).replace("Pip", "Žofka").encode("cp1250"))
    notes = []
    (history,) = read_suite(locomo, "cp1250", notes.append)
    assert "Žofka" in history.messages[0].content and "Windows-1250" in notes[0]
    with pytest.raises(InvalidInput, match="Line 1 is not text in UTF-8"):
        run(locomo, "--encoding", "utf8")
