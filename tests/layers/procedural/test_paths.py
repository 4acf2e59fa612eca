import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.core.policy import SkillSettings
from layers.language.tool_calls import arguments_in, error_in
from layers.procedural.paths import Step, common, only_looks, path_of, real_steps, steps_of
from layers.procedural.topics import PathRuns, Pattern, distinct, earned_patterns, improvements
from layers.working.posting import Incoming

RULES = SkillSettings()
quick = settings(max_examples=100, derandomize=True, deadline=None)
paths = st.lists(st.sampled_from(["get_a", "get_b", "set_c", "set_d", "set_e"]), max_size=7).map(tuple)


def path(calls):
    steps = [Step(call.rstrip("!"), error="no" * call.endswith("!")) for call in calls.split()]
    return " ".join(path_of(real_steps(steps, RULES.ignored_tools)))


def routes(*taken):
    return [PathRuns(key, tuple(calls.split()), False, won, lost) for key, (calls, won, lost) in enumerate(taken)]


def mined(*taken):
    found = distinct(earned_patterns(routes(*taken), RULES), [], RULES)
    return [(" ".join(pattern.path), pattern.successes, pattern.failures) for pattern in found]


def is_within(part, whole):
    rest = iter(whole)
    return all(tool in rest for tool in part)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("get get get pay", "get pay"),
        ("get pay get pay get pay mail", "get pay mail"),
        ("think get TodoWrite mcp__notes__think pay", "get pay"),
        ("get pay! fix pay", "get fix pay"),
        ("get pay! pay! think", "get pay"),
        ("test edit test", "test edit test"),
    ],
)
def test_a_path_leaves_out_repeats_retries_and_bookkeeping(calls, expected):
    assert path(calls) == expected


def test_look_ups_are_told_from_deeds():
    assert all(map(only_looks, ["get_order", "searchFlights", "crm.list-users", "order_lookup", "查询订单"]))
    assert not any(map(only_looks, ["refund", "check_in", "update_search_index", "get_or_create_user", "退款"]))


@quick
@given(paths, paths)
def test_the_common_path_lies_within_both(one, other):
    assert is_within(common(one, other), one) and is_within(common(one, other), other)
    assert len(common(one, other)) == len(common(other, one))
    assert common(one, other + one) == one


def test_runs_that_each_differ_a_little_give_their_common_path():
    taken = [("get_a get_x set_b set_c", 1, 0), ("get_a set_b notify set_c", 1, 0), ("get_y get_a set_b set_c", 1, 1)]
    assert mined(*taken) == [("get_a set_b set_c", 3, 1)]


@pytest.mark.parametrize(("won", "lost", "count"), [(2, 0, 0), (3, 0, 1), (3, 2, 1), (3, 3, 0), (6, 4, 1)])
def test_a_path_needs_three_successes_and_sixty_percent(won, lost, count):
    assert len(mined(("get_a set_b", won, lost))) == count


def test_one_step_is_no_procedure_and_neither_are_the_look_ups_that_every_task_begins_with():
    assert mined(("set_b", 9, 0)) == []
    assert mined(("get_a get_b set_c", 1, 0), ("get_a get_b set_d", 1, 0), ("get_a get_b set_e", 1, 0)) == []


def test_near_identical_paths_are_one_and_unlike_ones_are_two():
    assert len(mined(("get_a set_b set_c", 4, 0), ("get_a get_x set_b set_c", 4, 0))) == 1
    assert len(mined(("get_a set_b", 4, 0), ("get_a set_c", 4, 0))) == 2


@quick
@given(st.lists(st.tuples(paths.map(" ".join), st.integers(0, 5), st.integers(0, 3)), max_size=8), st.randoms())
def test_whatever_is_mined_is_earned_by_runs_that_took_it_in_any_order(taken, random):
    taken = [*taken, ("get_y set_z", 3, 0)]
    assert ("get_y set_z", 3, 0) in mined(*taken)
    for pattern in distinct(earned_patterns(routes(*taken), RULES), [], RULES):
        assert pattern.successes >= 3 and pattern.successes >= 1.5 * pattern.failures
        assert all(is_within(pattern.path, route.path) for route in pattern.routes)
    assert mined(*taken) == mined(*random.sample(taken, len(taken)))


@pytest.mark.parametrize(
    ("live", "other", "is_better"),
    [
        (("get_a set_b", 6, 4), ("get_a check_v set_b", 6, 0), True),
        (("get_a set_b", 6, 4), ("get_a set_c", 6, 0), True),
        (("get_a set_x set_b", 6, 0), ("get_a set_b", 6, 0), True),
        (("get_a set_b", 6, 0), ("get_a check_v set_b", 9, 0), False),
        (("get_a set_b", 6, 1), ("get_a set_c", 6, 2), False),
    ],
)
def test_a_better_path_succeeds_more_often_or_as_often_in_fewer_steps(live, other, is_better):
    taken = routes(live, other)
    found = improvements(earned_patterns(taken, RULES), Pattern.among(taken, taken[0].path), RULES)
    assert [pattern.path for pattern in found] == [taken[1].path] * is_better


@pytest.mark.parametrize(
    ("result", "error"),
    [
        ("Error: no seats", "Error: no seats"),
        ('{"error": {"code": 7, "message": "no seats"}}', "no seats"),
        ('{"success": false, "reason": "no seats"}', "no seats"),
        ("Traceback (most recent call last):\n  File x\nKeyError: 'seat'", "KeyError: 'seat'"),
        ("404 Not Found", "404 Not Found"),
        ("退款失败：余额不足", "退款失败：余额不足"),
        ('{"error": null, "seats": 4}', ""),
        ("Error rates fell last week", ""),
        ("450 seats are free", ""),
    ],
)
def test_an_error_is_read_from_a_result(result, error):
    assert error_in(result) == error


def test_results_find_their_calls_in_any_order():
    calls = [{"id": name, "function": {"name": name, "arguments": '{"n": 1}'}} for name in "abc"]
    steps = steps_of(
        [
            Incoming("user", "Go"),
            Incoming("assistant", tool_calls=calls),
            Incoming("tool", "Error: no", tool_call_id="b"),
            Incoming("tool", "fine", tool_call_id="a"),
        ]
    )
    assert steps == [
        Step("a", {"n": 1}, "fine", said="Go"),
        Step("b", {"n": 1}, "Error: no", "Error: no"),
        Step("c", {"n": 1}),
    ]


def test_arguments_that_postgres_could_not_store_are_mended():
    assert arguments_in('{"a": NaN, "b": 1e999, "c": "x\\u0000"}').keys() == {"a", "b", "c"}
    assert arguments_in('{"a": NaN, "b": 1e999}') == {"a": "NaN", "b": "1e999"}
    assert arguments_in("{broken") == {"input": "{broken"}
