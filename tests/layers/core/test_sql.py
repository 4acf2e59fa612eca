from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from layers.core.models import Memory
from layers.core.sql import insert_all


@pytest.mark.parametrize(
    "fields",
    [
        {"text": 'a "b" \\u0000 \\ {c} %(d)s \n 你好 😀', "speaker": "null"},
        {"metadata": {"long": 10**30, "tiny": 1e-300, "none": None, "deep": [[{"": "\\"}]]}},
        {"at": datetime(1000, 1, 2, 3, 4, 5, 6, tzinfo=UTC), "said_on": date(1000, 1, 2)},
        {"at": datetime(2025, 1, 2, tzinfo=timezone(timedelta(hours=-9, minutes=-30))), "importance": 0.1 + 0.2},
        {"at": datetime(1880, 1, 2, tzinfo=ZoneInfo("Asia/Shanghai"))},
        {"at": datetime(2025, 1, 2, tzinfo=timezone(timedelta(hours=23)))},
    ],
)
def test_a_row_is_read_back_as_it_was_given(workspace, fields):
    given = {
        "text": "Tea.",
        "confidence": 1,
        "importance": 0,
        "at": datetime.now(UTC),
        "said_on": date(2025, 1, 2),
    } | fields
    insert_all([memory := Memory(workspace=workspace, layer="episodic", kind="conversation", **given)])
    assert Memory.objects.values(*given).get(pk=memory.pk) == given
