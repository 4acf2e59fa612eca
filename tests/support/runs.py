"""Runs of a made-up shop's support agent."""

from itertools import count

import pytest

from layers.core.jobs import finish_jobs
from layers.core.workspaces import ensure_end_user
from layers.procedural.content import SkillContent
from layers.procedural.models import Run, Skill
from layers.procedural.paths import Step
from layers.procedural.runs import record_run

REFUND = ["get_order", "check_policy", "refund_payment"]
ASKS_FOR_A_REFUND = "I'd like a refund for my order 7001, please."
WORDINGS = [
    "Hi! I'd like a refund for my order {order}.",
    "Please refund my order {order}.",
    "I want to get a refund for order {order}.",
]
BY_HAND = SkillContent(
    name="Reset a password",
    trigger="The user has forgotten their password.",
    steps=[{"tool": "find_account", "arguments": {"email": "{email}"}}, {"tool": "send_reset_link"}],
)


def shop_step(tool, order):
    """`refund_payment!` is a call that failed."""
    name, failed = tool.rstrip("!"), tool.endswith("!")
    arguments = {"payment_id": f"pay-{order}x"} if name.endswith("payment") else {"order_id": str(order)}
    if failed:
        return Step(name, arguments, error=f"Error: payment pay-{order}x is still pending")
    return Step(name, arguments, result=f'{{"payment_id": "pay-{order}x"}}' if name == "get_order" else "ok")


@pytest.fixture
def run(workspace):
    """Report a run, by a new user unless one is named, and see its job through."""
    numbers = count(1001)

    def run(tools=REFUND, outcome="success", task=None, user=None, times=1, workspace=workspace, **fields):
        for _ in range(times):
            order = next(numbers)
            user_id = user or f"shopper-{order}"
            receipt = record_run(
                workspace=workspace,
                user_id=user_id,
                task=(task or WORDINGS[order % len(WORDINGS)]).format(order=order),
                outcome=outcome,
                steps=[shop_step(tool, order) if isinstance(tool, str) else tool for tool in tools],
                actor="test",
                **fields,
            )
            finish_jobs(workspace.pk, ensure_end_user(workspace=workspace, user_id=user_id).pk)
        return Run.objects.get(job=receipt.job_id)

    return run


@pytest.fixture
def candidate(run):
    """The refund skill, learned from three successes."""
    run(times=3)
    return Skill.objects.get()
