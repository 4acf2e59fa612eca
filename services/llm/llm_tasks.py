"""Queuing work for the LLM, and the form that every kind of that work has.

The `after_…` functions are called under the owner's lock, and do nothing without an LLM.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, ClassVar, Generic

from django.db.models import Exists, F, OuterRef, Q
from pydantic import AfterValidator

from layers.core import llm
from layers.core.jobs import enqueue, open_jobs
from layers.core.llm import LlmPurpose
from layers.core.models import EndUser, Job, Memory, ReviewItem, Sensitivity, Workspace
from layers.core.models.memories import BY_RULES
from layers.language.grounding import gives_orders
from layers.language.llm_replies import Shape
from layers.language.sentences import only_orders
from layers.language.smalltalk import sift
from layers.language.statements.own_words import voice_of
from layers.language.terms import terms
from layers.procedural.models import Skill
from layers.semantic.bookkeeping import CONFLICT
from layers.semantic.extraction import UserMessage
from layers.working.digests import STAGE_MESSAGES
from layers.working.models import Message
from services.llm.models import Errand

# --- The form of a task

# Ollama silently cuts a prompt at 4,096 tokens, and a Chinese character may take more than one.
MATERIAL_BYTES = 7000

Line = Annotated[str, AfterValidator(lambda text: " ".join(text.split()))]


class LlmTask(ABC, Generic[Shape]):
    """The work on a batch of one owner's errands: gather the material, ask, and store what holds up.

    Making one reads the database, and writes nothing.
    """

    shape: type[Shape]
    batch: ClassVar[int] = 1

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        self.job, self.errands = job, errands

    @abstractmethod
    def material(self) -> object:
        """Return what the LLM is shown, or None if there is no longer anything to ask.

        The last of `errands` may be left for another call.
        """

    def check(self, answer: Shape) -> None:
        """Raise `BadReply` if it is no answer to this material."""

    @abstractmethod
    def store(self, answer: Shape) -> Counter[str]:
        """Store what holds up of the answer, and count what was done.

        It is called under the owner's lock, some time after `material`.
        """


def fitting(texts: Sequence[str]) -> int:
    """Return how many of the texts, from the first, go into one prompt. It is always at least one."""
    room = MATERIAL_BYTES
    for count, text in enumerate(texts):
        if (room := room - len(text.encode())) < 0:
            return max(count, 1)
    return len(texts)


# --- Queuing work

TASK = "refine"
# What a user says within this time goes into one call.
GATHERING = timedelta(seconds=5)
OF_ENCRYPTED = Q(memory__sensitivity=Sensitivity.HIGH) | Q(other__sensitivity=Sensitivity.HIGH)


def after_remembering(end_user: EndUser, user_messages: Sequence[UserMessage], messages: Sequence[Message]) -> None:
    """Queue the search for cards in new messages, and the summary of each stage that they complete.

    A message that tells nothing costs no call.
    """
    if not llm.is_on(end_user.workspace):
        return
    read = [message for message in messages if message.outcome != Message.Outcome.PENDING]
    user_messages = [said for said in user_messages if not said.episode.is_encrypted]
    telling = [
        said for said in user_messages if _tells_something(said.episode.text) and not gives_orders(said.episode.text)
    ]
    errands = [Errand(purpose=LlmPurpose.CARDS, memory=said.episode) for said in telling]
    errands += [
        Errand(purpose=LlmPurpose.STAGE, message=one) for one in read if (one.position + 1) % STAGE_MESSAGES == 0
    ]
    _queue(end_user.workspace_id, end_user, errands)


def after_cards(end_user: EndUser) -> None:
    """Queue advice on new conflicts and a new short profile, once the user's cards have changed."""
    if llm.is_on(end_user.workspace):
        conflicts = ReviewItem.objects.filter(
            end_user=end_user, kind=CONFLICT, state=ReviewItem.State.OPEN, advice=None
        )
        conflicts = conflicts.exclude(OF_ENCRYPTED)
        unasked = conflicts.exclude(Exists(Errand.objects.filter(item=OuterRef("pk"))))
        errands = [Errand(purpose=LlmPurpose.CLASHES, item=item) for item in unasked]
        # A running job may have read the cards already.
        queued = open_jobs(end_user.workspace_id, end_user.pk, Job.Lane.LLM).filter(state=Job.State.QUEUED)
        waiting = Errand.objects.filter(job__in=queued, tries=0)
        errands += [] if waiting.filter(purpose=LlmPurpose.PROFILE).exists() else [Errand(purpose=LlmPurpose.PROFILE)]
        _queue(end_user.workspace_id, end_user, errands)


def after_closing(end_user: EndUser, summary: Memory) -> None:
    """Queue the rewriting of a closed conversation's summary."""
    if llm.is_on(end_user.workspace) and not summary.is_encrypted:
        _queue(end_user.workspace_id, end_user, [Errand(purpose=LlmPurpose.SUMMARY, memory=summary)])


def after_mining(workspace: Workspace) -> None:
    """Queue the naming of each candidate that mining has worded since the LLM last saw it.

    A later version keeps its approved name.
    """
    if llm.is_on(workspace):
        mined = Skill.objects.filter(workspace=workspace, state=Skill.State.CANDIDATE, curated=False, version=1)
        fresh = mined.filter(memory__extractor=BY_RULES).exclude(shown_to_llm=F("memory__version"))
        unasked = fresh.exclude(Exists(Errand.objects.filter(memory=OuterRef("pk"))))
        _queue(workspace.pk, None, [Errand(purpose=LlmPurpose.SKILL, memory_id=skill.pk) for skill in unasked])


def _tells_something(text: str) -> bool:
    """Whether it is more than small talk, questions, tasks and pastes. The LLM is there for what the reader misses."""
    return any(terms(sentence) and not only_orders(sentence) for sentence in sift(voice_of(text).text).stated)


def _queue(workspace_id: int, end_user: EndUser | None, errands: Sequence[Errand]) -> None:
    """Add errands to the owner's open LLM job, or to a new one."""
    if not errands:
        return
    job = open_jobs(workspace_id, end_user.pk if end_user else None, Job.Lane.LLM).last() or enqueue(
        workspace_id=workspace_id, end_user=end_user, task=TASK, lane=Job.Lane.LLM, wait=GATHERING
    )
    for errand in errands:
        errand.job = job
    Errand.objects.bulk_create(errands)
