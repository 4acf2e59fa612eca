"""Storing an LLM's text as a memory, or holding it for a reviewer if its source does not bear it out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit, llm, reviews
from layers.core.embeddings import Embeddings
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.llm import LlmPurpose
from layers.core.models import EndUser, Memory, ReviewItem, Revision, Sensitivity, State
from layers.core.models.memories import VERBATIM
from layers.core.policy import policy_of
from layers.core.sensitive_data import guard, guarded_reason
from layers.core.workspaces import lock_owner
from layers.episodic.summaries import reword_summary
from layers.language.grounding import Fault
from layers.language.statements.claim import Claim, Marker
from layers.semantic import bookkeeping, cards, editing
from layers.semantic.card_text import claim_in
from layers.semantic.extraction import UserMessage, statement_of, user_messages_of
from layers.semantic.learning import learn
from layers.semantic.models import Card, CardKind
from layers.semantic.statements import Statement
from services.llm.models import Proposal

# --- Storing a text that held up, or that a person accepted


def keep_card(said: UserMessage, text: str, kind: str, *, extractor: str, actor: str) -> Card | None:
    """Store an LLM's text as a card, which may dispute others and replaces none.

    Return that card, or the one that says as much already.
    """
    end_user = EndUser.objects.select_related("workspace").get(memory=said.episode)
    embeddings = Embeddings(end_user.workspace_id, end_user.pk)
    claim = replace(claim_in(text), marker=Marker.NONE)
    statement = replace(statement_of(said, claim, kind, embeddings), origin=Card.Origin.LLM, extractor=extractor)
    return next(iter(learn(end_user=end_user, statements=[statement], embeddings=embeddings, actor=actor)), None)


def portrait_of(end_user: EndUser) -> Card | None:
    """Return the user's current short profile, if they have one."""
    own = Card.objects.filter(memory__end_user=end_user, memory__kind=CardKind.PORTRAIT, memory__state=State.ACTIVE)
    return own.select_related("memory").first()


def keep_portrait(end_user: EndUser, text: str, sources: Iterable[str], *, extractor: str, actor: str) -> Card:
    """Store a short profile in place of the last. `sources` are the ids of the cards that it was written from."""
    if last := portrait_of(end_user):
        bookkeeping.withdraw(last, actor=actor)
    now = timezone.localtime(timezone=end_user.workspace.zone)
    statement = Statement(
        claim=Claim(text, value=text),
        kind=CardKind.PORTRAIT,
        at=now,
        said_on=now.date(),
        origin=Card.Origin.LLM,
        extractor=extractor,
        details={"cards": sorted(sources)},
    )
    embeddings = Embeddings(end_user.workspace_id, end_user.pk)
    return cards.create_card(statement=statement, entity=None, embeddings=embeddings, actor=actor)


# --- Holding a text for a reviewer

PROPOSAL = "proposal"


class ProposalDecision(StrEnum):
    ACCEPT = "accept"
    EDIT = "edit"
    """Accept it in the reviewer's words."""
    REJECT = "reject"


def propose(
    source: Memory,
    purpose: LlmPurpose,
    text: str,
    faults: Sequence[Fault],
    *,
    kind: str = "",
    also: Sequence[Memory] = (),
) -> None:
    """File a text that its source does not bear out for review.

    A user has one open profile at most, and a conversation one summary. Call it under the user's lock.
    """
    own = Proposal.objects.filter(item__end_user=source.end_user_id, purpose=purpose)
    if own.filter(item__memory=source, text=text).exists():
        return
    if purpose != LlmPurpose.CARDS:
        older = own if purpose == LlmPurpose.PROFILE else own.filter(item__memory=source)
        ReviewItem.objects.filter(proposal__in=older, state=ReviewItem.State.OPEN).update(
            state=ReviewItem.State.MOOT, decided_at=timezone.now()
        )
    Proposal.objects.create(
        item=ReviewItem.objects.create(
            workspace_id=source.workspace_id, end_user_id=source.end_user_id, kind=PROPOSAL, memory=source
        ),
        purpose=purpose,
        text=text,
        kind=kind,
        faults=[[fault.cause, fault.what] for fault in faults],
        extractor=llm.extractor(),
        sources={str(one.pk): one.version for one in (source, *also)},
    )


def is_overtaken(proposal: Proposal) -> bool:
    """Whether what it was written from has been reworded, has ended or is gone. It can then only be rejected."""
    versions = Revision.objects.filter(memory__in=proposal.sources, memory__state=State.ACTIVE, memory__outdated=False)
    same = [
        then
        for then in versions.select_related("memory")
        if then.version == proposal.sources[str(then.memory_id)] and then.text == then.memory.text
    ]
    return len(same) < len(proposal.sources)


@transaction.atomic
def decide(*, item: ReviewItem, decision: ProposalDecision, actor: str, reason: str = "", text: str = "") -> None:
    """Accept, edit or reject a proposal. Raise `AlreadyDecided` if it is settled, or too stale to accept."""
    _lock(item)
    if item.state != ReviewItem.State.OPEN:
        raise AlreadyDecided(gettext("This item has already been settled."))
    proposal, undone, reason = item.proposal, {}, guarded_reason(reason, item.workspace)
    if decision is not ProposalDecision.REJECT:
        if is_overtaken(proposal):
            raise AlreadyDecided(gettext("What this was written from has changed since, so it can only be rejected."))
        is_edited = decision is ProposalDecision.EDIT
        words = _edited(text, item) if is_edited else proposal.text
        if made := _accept(proposal, words, VERBATIM if is_edited else proposal.extractor, actor):
            undone = {"memory": str(made.pk), "version": made.version}
    decided = {"decision": decision, "reason": reason, "decided_by": actor, "decided_at": timezone.now()}
    reviews.update(item, state=ReviewItem.State.DECIDED, undo=undone, snoozed_until=None, **decided)
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.decide", target=item, decision=decision)


@transaction.atomic
def undo(*, item: ReviewItem, actor: str) -> None:
    """Take back what a decision stored, and reopen the proposal."""
    _lock(item)
    if item.state != ReviewItem.State.DECIDED:
        raise AlreadyDecided(gettext("There is no decision to undo."))
    if item.undo:
        _take_back(item.undo, actor)
    reviews.update(item, state=ReviewItem.State.OPEN, decision="", reason="", decided_by="", decided_at=None, undo={})
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.undo", target=item)


def _edited(text: str, item: ReviewItem) -> str:
    guarded = guard(editing.checked_text(text), rules=policy_of(item.workspace).privacy, asked=item.memory.sensitivity)
    if guarded.sensitivity == Sensitivity.HIGH:
        raise InvalidInput("text", gettext("This text would have to be encrypted. Write it as a card instead."))
    return guarded.text


def _lock(item: ReviewItem) -> None:
    lock_owner(item.workspace_id, item.end_user_id)
    reviews.read_again(item)


def _accept(proposal: Proposal, text: str, extractor: str, actor: str) -> Memory | None:
    """Store a proposal. Return the memory that it made or changed, or None if a card said as much already."""
    source, began = Memory.objects.get(pk=proposal.item.memory_id), timezone.now()
    card: Card | None
    if proposal.purpose == LlmPurpose.SUMMARY:
        reword_summary(source, text, extractor=extractor, actor=actor, reason="accepted in review")
        return source
    if proposal.purpose == LlmPurpose.PROFILE:
        end_user = EndUser.objects.get(memory=source)
        card = keep_portrait(end_user, text, proposal.sources, extractor=extractor, actor=actor)
    else:
        card = keep_card(user_messages_of([source])[0], text, proposal.kind, extractor=extractor, actor=actor)
    if card is None or card.memory.created_at < began:
        return None
    Card.objects.filter(pk=card.pk).update(curated=True, confirmed=True)
    return Memory.objects.get(pk=card.pk)


def _take_back(made: dict[str, Any], actor: str) -> None:
    memory = Memory.objects.filter(pk=made["memory"], version=made["version"]).first()
    if memory is None:
        raise AlreadyDecided(gettext("The memory has changed since that decision, so it cannot be undone."))
    if card := Card.objects.filter(pk=memory.pk).first():
        bookkeeping.withdraw(card, actor=actor)
        card.evidence.update(episode=None)
        bookkeeping.refresh([card], actor=actor)
    else:
        then = memory.revisions.get(version=memory.version - 1)
        reword_summary(memory, then.text, extractor=then.extractor, actor=actor, reason="undone")
