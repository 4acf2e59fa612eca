"""Filling in a skill's form, and putting a canary through its trial."""

import json
from itertools import count, islice

from layers.procedural.canary import gets_canary
from layers.procedural.release import approve
from tests.support.runs import ASKS_FOR_A_REFUND


def as_typed(content, prefix="", **changes):
    """What a browser sends for the editor."""
    fields = content.model_dump(mode="json") | changes
    fields |= {name: json.dumps(fields[name]) for name in ("steps", "parameters") if not isinstance(fields[name], str)}
    return {prefix + name: value for name, value in (fields | {"cautions": "\r\n".join(fields["cautions"])}).items()}


def try_out(skill, ask, run, *, given, withheld):
    """Make it a canary, and credit each arm with these outcomes, each of another user."""
    approve(skill=skill, canary_percent=50, actor="test")
    for is_in, outcomes in ((False, withheld), (True, given)):
        users = (user for number in count() if gets_canary(skill.pk, user := f"user-{number}", 50) == is_in)
        for outcome, user in zip(outcomes, islice(users, len(outcomes)), strict=True):
            run(outcome=outcome, user=user, trace_id=ask(ASKS_FOR_A_REFUND, user=user).trace.pk)
    skill.refresh_from_db()
