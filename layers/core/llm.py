"""The optional LLM, as a workspace uses it: every call is counted, and none is made past the daily cap."""

from collections.abc import Callable
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from layers.core.errors import HubError
from layers.core.models import LlmUse, Workspace
from layers.core.models.memories import BY_LLM, EXTRACTOR_LENGTH
from layers.core.policy import policy_of
from layers.language import lexicon
from layers.language.llm_replies import LlmFailure, Shape, Spent

if TYPE_CHECKING:
    from layers.language.llm_client import Client


class LlmPurpose(StrEnum):
    """What the LLM is asked for. Each has its own prompt, and its own count of use."""

    CARDS = "cards"
    CLASHES = "clashes"
    STAGE = "stage"
    SUMMARY = "summary"
    PROFILE = "profile"
    SKILL = "skill"
    QUERY = "query"
    IMAGE = "image"


class CapReached(HubError):
    def __init__(self) -> None:
        super().__init__("The workspace has used its LLM tokens for today (llm.daily_tokens in its policy).")


def is_configured() -> bool:
    """Whether the hub has an LLM at all."""
    return bool(settings.MEMORYHUB_LLM_URL)


def is_on(workspace: Workspace) -> bool:
    """Whether the hub has an LLM and this workspace's policy lets it be used."""
    return is_configured() and policy_of(workspace).llm.enabled


def extractor() -> str:
    """Name the LLM as a memory's `extractor` does."""
    return f"{BY_LLM}{settings.MEMORYHUB_LLM_MODEL}"[:EXTRACTOR_LENGTH]


def ask(
    workspace: Workspace,
    purpose: LlmPurpose,
    material: object,
    shape: type[Shape],
    *,
    seconds: float = 0,
    image: str = "",
    check: Callable[[Shape], None] = lambda answer: None,
) -> Shape:
    """Ask the LLM for an answer of this shape, and count the call.

    Raise `LlmFailure` or `CapReached`. A call that begins under the cap may end above it.
    """
    if not is_on(workspace):
        raise HubError("No LLM is turned on for this workspace.")
    cap = policy_of(workspace).llm.daily_tokens
    if cap and tokens_today(workspace) >= cap:
        raise CapReached
    prompts = lexicon.table("prompts")
    client = _client(
        settings.MEMORYHUB_LLM_URL,
        settings.MEMORYHUB_LLM_MODEL,
        settings.MEMORYHUB_LLM_KEY,
        settings.MEMORYHUB_LLM_REPLY_TOKENS,
    )
    instructions, spent = f"{prompts[purpose]}\n{prompts['common']}", None
    try:
        answer = client.ask(
            instructions, material, shape, seconds=seconds or settings.MEMORYHUB_LLM_TIMEOUT, image=image
        )
        spent = answer.spent
        check(answer.value)
    except LlmFailure as failure:
        _count(workspace, purpose, spent or failure.spent, failed=True)
        raise
    _count(workspace, purpose, spent, failed=False)
    return answer.value


def tokens_today(workspace: Workspace) -> int:
    today = LlmUse.objects.filter(workspace=workspace, day=timezone.localdate(timezone=workspace.zone))
    return int(today.aggregate(all=Sum(F("prompt_tokens") + F("completion_tokens"), default=0))["all"])


def _count(workspace: Workspace, purpose: LlmPurpose, spent: Spent, *, failed: bool) -> None:
    if purpose is LlmPurpose.QUERY:  # within a recall's transaction, the row's lock would make deep recalls take turns
        transaction.on_commit(lambda: _add(workspace, purpose, spent, failed=failed), robust=True)
    else:
        _add(workspace, purpose, spent, failed=failed)


def _add(workspace: Workspace, purpose: LlmPurpose, spent: Spent, *, failed: bool) -> None:
    day = timezone.localdate(timezone=workspace.zone)
    row, _ = LlmUse.objects.get_or_create(workspace=workspace, day=day, purpose=purpose)
    LlmUse.objects.filter(pk=row.pk).update(
        calls=F("calls") + 1,
        failures=F("failures") + int(failed),
        prompt_tokens=F("prompt_tokens") + spent.prompt,
        completion_tokens=F("completion_tokens") + spent.completion,
    )


@cache
def _client(base_url: str, model: str, key: str, most_tokens: int) -> "Client":
    from layers.language.llm_client import Client  # `openai` is slow to import, and most hubs never need it

    return Client(base_url, model, key, most_tokens)
