"""Removing a password, PIN or code that is sent alone, in answer to the turn before it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from layers.core.guarding import guard
from layers.core.models import Workspace
from layers.core.policy import policy_of
from layers.language.privacy.answers import bare_answer, without_answered_secret
from layers.working.models import Message, Role

if TYPE_CHECKING:
    from layers.working.posting import Incoming

_SPOKEN = (Role.USER, Role.ASSISTANT)


def without_asked_secrets(
    messages: Sequence["Incoming"], workspace: Workspace, user_id: str, conversation_id: str
) -> list["Incoming"]:
    """The messages, without what each was asked for. The first answers what the conversation already holds."""
    texts = [message.text for message in messages]
    spoken = [place for place, message in enumerate(messages) if message.role in _SPOKEN]
    for question, answer in pairwise(spoken):
        texts[answer] = without_answered_secret(texts[question], texts[answer])
    if spoken:
        first, *later = (texts[place] for place in spoken)
        texts[spoken[0]] = without_asked_secret(first, workspace, user_id, conversation_id, later)
    return [replace(message, text=text) for message, text in zip(messages, texts, strict=True)]


def without_asked_secret(
    text: str, workspace: Workspace, user_id: str, conversation_id: str, later: Sequence[str] = ()
) -> str:
    """The text, without what the stored conversation has asked for.

    In a retry, the text and the turns `later` than it are stored already, so its question lies further back.
    """
    if not conversation_id or not bare_answer(text):
        return text
    newest = Message.objects.filter(
        conversation__subject__workspace=workspace,
        conversation__subject__external_id=user_id,
        conversation__external_id=conversation_id,
        role__in=_SPOKEN,
    ).order_by("-position")
    stored = list(newest.values_list("text", "sensitivity")[: len(later) + 2])[::-1]
    rules = policy_of(workspace).privacy
    for place, (question, _) in enumerate(stored, 1):
        answer = without_answered_secret(question, text)
        resent = zip(stored[place:], [answer, *later], strict=False)
        if answer != text and all(old == guard(new, rules=rules, asked=level).text for (old, level), new in resent):
            return answer
    return text
