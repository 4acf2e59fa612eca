"""Each scenario is told to a new user, and must end with the cards, conflicts and recall that it names."""

from pathlib import Path

import pytest

from tests.support.scenarios import MISSED, faults, read_scenarios

FILES = sorted(Path(__file__).with_name("scenarios").glob("*.toml"))
CASES = [
    pytest.param(case, id=case["name"], marks=[MISSED] if case.get("missed") else [])
    for path in FILES
    for case in read_scenarios(path)
]


@pytest.mark.parametrize("case", CASES)
def test_scenario(case, tell, ask):
    assert faults(case, tell, ask) == []


@pytest.mark.parametrize("case", ['say = ["Hi"], no_card = ["Hi"]', 'say = [{ text = "Hi", no_card = 1 }]'])
def test_an_unknown_key_is_refused(tmp_path, case):
    (path := tmp_path / "some.toml").write_text(f'case = [{{ name = "one", {case} }}]')
    with pytest.raises(ValueError, match=r"some.toml, one: unknown keys .'no_card'"):
        read_scenarios(path)
