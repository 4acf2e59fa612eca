"""Each scenario is told to a new user, and must end with the cards, conflicts and recall that it names."""

import tomllib
from pathlib import Path

import pytest

from tests.support.scenarios import faults

FILES = sorted(Path(__file__).with_name("scenarios").glob("*.toml"))
CASES = [case for path in FILES for case in tomllib.loads(path.read_text(encoding="utf-8"))["case"]]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_scenario(case, tell, ask):
    assert faults(case, tell, ask) == []
