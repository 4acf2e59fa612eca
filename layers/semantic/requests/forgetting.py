"""Forgetting on request, and keeping words off the record. Call these under the user's lock.

What is meant is archived, which withholds its statement everywhere. `layers.lifecycle.requests` deletes it later.
"""

import re
from collections.abc import Collection, Sequence
from uuid import UUID

from django.db.models import Q

from layers.core import audit
from layers.core.embeddings import Embeddings
from layers.core.models import Layer, Memory, State, Subject
from layers.core.policy import policy_of
from layers.episodic.models import Kind as EpisodeKind
from layers.language.restatements import Wording, words_of
from layers.language.sentences import Span, sentences
from layers.language.statements.claim import Claim
from layers.language.statements.kinds import Act
from layers.language.traits import Trait, read_traits
from layers.semantic import cards, editing
from layers.semantic.extraction import Turn, read_turns, statement_of
from layers.semantic.footprint_finder import SAME_STATEMENT
from layers.semantic.models import Card, ForgetRequest, Kind
from layers.semantic.requests.asks import Ask, first_asks
from layers.semantic.requests.targets import Search
from layers.semantic.turns import turns_of
from layers.semantic.withholding import ruling
from layers.working.models import OFF_RECORD, PROMPT_ROLES, Message, Role

REASON = "the user asked to forget it"
_CLAUSE_ENDS = re.compile(r"[,;:，；：—]")


def waiting_requests(subject: Subject) -> list[ForgetRequest]:
    """Return the user's requests whose words have not been deleted yet."""
    waiting = ForgetRequest.objects.filter(subject=subject, deleted_at=None).order_by("pk")
    return list(waiting.select_related("message__conversation"))


def mark_replies(batch: Sequence[Message], waiting: Sequence[ForgetRequest]) -> None:
    """Give the outcome "off the record", unsaved, to each message that answers a request or repeats its secret.

    A reply goes whole, since "Congratulations! Avoid soft cheese." gives a secret away without a word of it.
    """
    first = batch[0]
    here = [one for one in waiting if one.message and one.message.conversation_id == first.conversation_id]
    if not here:
        return
    secrets = [wording for one in here for wording in secrets_of(one)]
    before = first.conversation.messages.filter(position__lt=first.position).exclude(role__in=PROMPT_ROLES)
    is_reply = before.order_by("position").values_list("outcome", flat=True).last() in OFF_RECORD
    for message in batch:
        if message.role in PROMPT_ROLES:
            continue
        is_reply = message.role != Role.USER and (is_reply or _repeats_any(message, secrets))
        if is_reply:
            message.outcome = Message.Outcome.OFF_THE_RECORD


def secrets_of(request: ForgetRequest) -> list[Wording]:
    """Return the clauses in which the user told something of themselves off the record."""
    if not (request.off_the_record and request.message):
        return []
    said = sentences(request.message.text[request.start : request.end])
    clauses = [clause for sentence in said for clause in _CLAUSE_ENDS.split(sentence)]
    telling = [words_of(clause) for clause in clauses if Trait.FIRST_PERSON in read_traits(clause)]
    return [Wording(words, words) for words in telling if words]


def forget(*, subject: Subject, asks: Sequence[Ask], embeddings: Embeddings, actor: str) -> None:
    """Record one message's requests to forget, or to keep it off the record, and withhold what they mean."""
    secret = [ask for ask in asks if ask.is_off_the_record]
    if secret:
        start = secret[0].span.start if secret[0].request.act == Act.PRIVATE else 0
        request = _record(subject, secret[0], Span(start, secret[-1].span.end))
        # The first parts of a very long message are stored before its last are read.
        stored = Memory.objects.filter(sources__message=secret[0].message, kind__in=EpisodeKind.values)
        _withhold(request, list(stored), actor)
    for ask in asks:
        if ask not in secret:
            _withhold(_record(subject, ask, ask.span), _meant(Search(subject, ask, embeddings, Q()), actor), actor)


def forget_late_arrivals(
    *,
    subject: Subject,
    waiting: Sequence[ForgetRequest],
    turns: Sequence[Turn],
    made: Collection[UUID],
    embeddings: Embeddings,
    actor: str,
) -> None:
    """Apply earlier requests to the memories just `made`, if those were said before them and only posted later."""
    for request in waiting:
        is_in_force = not (request.off_the_record or request.restored_ids)
        if not (is_in_force and any(turn.message.at < request.said_at for turn in turns)):
            continue
        for ask in _read_again(request, subject):
            if ask.request.what or not request.memory_ids:
                _withhold(request, _meant(Search(subject, ask, embeddings, Q(pk__in=made)), actor), actor)


def _record(subject: Subject, ask: Ask, span: Span) -> ForgetRequest:
    return ForgetRequest.objects.create(
        subject=subject,
        message=ask.message,
        off_the_record=ask.is_off_the_record,
        speaker=ask.speaker,
        said_at=ask.message.at,
        start=span.start,
        end=span.end,
    )


def _repeats_any(message: Message, secrets: Sequence[Wording]) -> bool:
    said = sentences(message.text) if secrets and message.role == Role.ASSISTANT else []
    return any(secret.is_told_to_the_user_in(sentence) for sentence in said for secret in secrets)


def _read_again(request: ForgetRequest, subject: Subject) -> list[Ask]:
    """A request keeps no words of its own, so that there is no second copy of them to seal or delete."""
    if not (request.message and request.message.text):
        return []
    turn = Turn(Memory(text=Span(request.start, request.end).of(request.message.text)), request.message)
    readings = read_turns([turn], least=policy_of(subject.workspace).cards.least_probability)
    return [ask for ask in first_asks([turn], readings) if ask.request.act == Act.FORGET]


def _meant(search: Search, actor: str) -> list[Memory]:
    return [part for memory in search.memories() for part in _narrowed(memory, search, actor)]


def _narrowed(memory: Memory, search: Search, actor: str) -> list[Memory]:
    """An episode that also states other facts stays. Each sentence that is meant gets a card, to be forgotten alone."""
    if memory.layer != Layer.EPISODIC or not search.what or not memory.supports.exists():
        return [memory]
    meant = search.sentences_in(memory)
    if len(meant) == len(sentences(memory.served_text)):
        return [memory]
    claims = [Claim(sentence, value=search.what) for sentence in meant]
    said = [statement_of(turn, one, Kind.PROFILE, search.embeddings) for turn in turns_of([memory]) for one in claims]
    return [
        cards.create_card(statement=one, entity=None, embeddings=search.embeddings, actor=actor).memory for one in said
    ]


def _withhold(request: ForgetRequest, found: Sequence[Memory], actor: str) -> None:
    ids = [memory.pk for memory in found]
    if not ids:
        return
    with ruling():
        request.memory_ids = list(dict.fromkeys([*request.memory_ids, *ids]))
        # Archiving overwrites how a card had ended, which an undo must put back.
        for card in Card.objects.filter(pk__in=ids, memory__state=State.SUPERSEDED):
            successor = card.replaced_by_id and str(card.replaced_by_id)
            request.endings[str(card.pk)] = {"ending": card.ending, "replaced_by": successor}
        request.save(update_fields=["memory_ids", "endings"])
        # What a forgotten change had ended stays ended, which a rebuild could not tell once the change has gone.
        ended = Card.objects.filter(Q(replaced_by__in=ids) | Q(replaced_by__evidence__episode__in=ids))
        ended.exclude(ending__in=SAME_STATEMENT).update(curated=True)
        for memory in found:
            editing.archive(memory=memory, actor=actor, reason=REASON)
        audit.record(
            workspace_id=found[0].workspace_id,
            actor=actor,
            action="memory.forget",
            target=found[0],
            ids=list(map(str, ids)),
        )
