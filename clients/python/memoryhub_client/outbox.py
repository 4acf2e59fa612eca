"""The turns that a client has yet to store, and the thread that sends them again.

A chat first posts its turn itself, so no thread runs while the hub is well. One user's turns go in order, and one that
is stuck holds up no other user. Every message has an id, so the hub stores a turn only once.
"""

import atexit
import logging
import multiprocessing
import multiprocessing.util
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakSet

from . import plans
from .errors import HubError, Unavailable
from .plans import Plan
from .transport import Pool

logger = logging.getLogger("memoryhub_client")

MOST_TURNS = 10_000
MOST_BYTES = 64 * 2**20
# At close and at exit: how long to wait for a hub that stores nothing, and for one that is working through a backlog.
FLUSH_SECONDS, LONGEST_FLUSH_SECONDS = 5.0, 30.0
# The pause after a failed try, whoever's it was, so that a hub that is down is not asked once for each user.
BREATH_SECONDS = 0.25
# A try that has hung for this long no longer keeps others from sending the same turn.
LEASE_SECONDS = 2.0
# A 500 may be the turn's own doing. After so many, later turns may pass it, and then it may be given up.
CRASHES_TO_PASS, CRASHES_TO_GIVE_UP = 2, 10


class Owner(NamedTuple):
    """Whose turns they are: one user of one hub, under one key."""

    url: str
    key: str
    user_id: str


@dataclass(eq=False)
class Unsent:
    """A turn that waits to be stored.

    `post` takes the seconds that a try may last, at most `timeout` in the background.
    """

    owner: Owner
    post: Callable[[float], Plan[object]]
    size: int
    timeout: float
    on_error: Callable[[HubError], object] | None
    error: HubError | None = None
    failures: int = 0
    crashes: list[float] = field(default_factory=list)
    # While its own chat waits for it, the errors to hand to that chat, where `on_error` may raise to stop it.
    for_its_chat: list[HubError] | None = None

    @property
    def patience(self) -> float:
        """The seconds for a try in the background: few at first, since other users wait meanwhile, and then more."""
        return min(self.timeout, LEASE_SECONDS * (1 + self.failures))

    def report(self, level: int, consequence: str, error: HubError) -> None:
        logger.log(level, "MemoryHub: %s. %s", consequence, error)
        self.notify(error)

    def notify(self, error: HubError) -> None:
        """Hand an error to the chat that waits for this turn, or else to `on_error`."""
        if self.for_its_chat is not None:
            self.for_its_chat.append(error)
        elif self.on_error:
            try:
                self.on_error(error)
            except Exception:
                logger.exception("MemoryHub: `on_error` raised, but that turn's chat call has already returned.")


@dataclass(eq=False)
class Lane:
    """One user's turns, oldest first."""

    turns: list[Unsent] = field(default_factory=list)
    pauses: Iterator[float] = field(default_factory=lambda: plans.backoff())
    due: float = 0
    leased_until: float = 0

    @property
    def ready_at(self) -> float:
        return max(self.due, self.leased_until)


class Outbox:
    """One client's unsent turns, in a lane for each user.

    `pool` is for the background and for the exit, where the client's own event loop may be gone.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._start_empty()
        _all.add(self)

    def _start_empty(self) -> None:
        self._changed = threading.Condition()
        self._lanes: dict[Owner, Lane] = {}
        self._turns: dict[Unsent, None] = {}  # a set that keeps their order
        self._bytes = 0
        self._stored_at = 0.0
        self._has_sender = False

    def deliver(self, turn: Unsent, *, seconds: float) -> Plan[list[HubError]]:
        """Take a turn, and for `seconds` try to store it after its user's earlier ones. Return its errors so far."""
        errors = turn.for_its_chat = []
        try:
            if lane := self._add(turn, lease=seconds > 0):
                yield from self._send(lane, deadline=time.monotonic() + seconds)
        finally:  # also when the chat is cancelled in mid-post
            turn.for_its_chat = None
            if turn in self._turns:
                self._wake_sender()
        return errors

    def flush(self, seconds: float, owner: Owner | None = None) -> Plan[int]:
        """Send what waits, or one user's part of it, for at most `seconds`. Return how many turns still wait."""
        deadline = time.monotonic() + seconds
        self._make_all_due()
        while (lanes := self._lanes_of(owner)) and time.monotonic() < deadline:
            for lane in lanes:
                if time.monotonic() < deadline and self._lease(lane):
                    stored_all = yield from self._send(lane, deadline=deadline)
                    if not stored_all:
                        yield _pause_before(deadline)
            if self._lanes_of(owner):
                yield _pause_before(deadline) / 5  # somebody else is sending them
        return sum(len(lane.turns) for lane in self._lanes_of(owner))

    def close(self, *, since: float | None = None) -> Plan[None]:
        """Flush for as long as the hub takes turns, and report as lost what it does not."""
        began = time.monotonic() if since is None else since
        try:
            while self._turns:
                deadline = min(max(began, self._stored_at) + FLUSH_SECONDS, began + LONGEST_FLUSH_SECONDS)
                if deadline <= time.monotonic():
                    break
                yield from self.flush(deadline - time.monotonic())
        finally:
            self._give_up()

    def _give_up(self) -> None:
        with self._changed:
            lost = [turn for turn in list(self._turns) if self._remove(turn)]
        _report_lost(lost, "The hub was still unavailable when the client closed or the program ended")

    def _add(self, turn: Unsent, *, lease: bool) -> Lane | None:
        """Queue a turn, dropping the oldest if there is no room. Return its lane, if a lease was wanted and was had."""
        dropped = []
        with self._changed:
            while self._turns and (len(self._turns) >= MOST_TURNS or self._bytes + turn.size > MOST_BYTES):
                dropped.append(next(iter(self._turns)))
                self._remove(dropped[-1])
            lane = self._lanes.setdefault(turn.owner, Lane(due=time.monotonic()))
            lane.turns.append(turn)
            self._turns[turn] = None
            self._bytes += turn.size
            _waiting.add(self)
            is_leased = lease and self._lease(lane)
        _report_lost(dropped, f"At most {MOST_TURNS:,} turns or {MOST_BYTES // 2**20} MB may wait, so the oldest went")
        return lane if is_leased else None

    def _remove(self, turn: Unsent) -> bool:
        """Take a turn out of the outbox. False if it has already gone."""
        with self._changed:
            if turn not in self._turns:
                return False
            del self._turns[turn]
            self._bytes -= turn.size
            lane = self._lanes[turn.owner]
            lane.turns.remove(turn)
            if not lane.turns:
                del self._lanes[turn.owner]
            if not self._turns:
                _waiting.discard(self)
                self._changed.notify_all()
            return True

    def _lanes_of(self, owner: Owner | None) -> list[Lane]:
        with self._changed:
            return [lane for whose, lane in self._lanes.items() if owner in (None, whose)]

    def _lease(self, lane: Lane) -> bool:
        """Claim the right to send a lane's turns. False if another sender has it."""
        with self._changed:
            if lane.leased_until > time.monotonic():
                return False
            lane.leased_until = time.monotonic() + LEASE_SECONDS
            return True

    def _send(self, lane: Lane, *, deadline: float | None = None) -> Plan[bool]:
        """Post a leased lane's turns until one has to wait. True if none of them is left."""
        turns = list(lane.turns)
        try:
            for turn in turns:
                seconds = turn.patience if deadline is None else deadline - time.monotonic()
                lane.leased_until = time.monotonic() + LEASE_SECONDS
                if seconds <= 0 or (turn in self._turns and not (yield from self._post(turn, seconds))):
                    break
        finally:
            with self._changed:
                is_done = not any(turn in self._turns for turn in turns)
                lane.leased_until = 0
                lane.due = time.monotonic() + (0 if is_done else next(lane.pauses))
                self._changed.notify_all()
        return is_done

    def _post(self, turn: Unsent, seconds: float) -> Plan[bool]:
        """Try once to store a turn. True if the user's next turn may follow."""
        try:
            yield from turn.post(seconds)
        except HubError as error:
            return self._note_failure(turn, error)
        self._stored_at = time.monotonic()
        self._remove(turn)
        return True

    def _note_failure(self, turn: Unsent, error: HubError) -> bool:
        """Keep the turn or give it up. True if the user's next turn may follow."""
        turn.error = error
        turn.failures += 1
        if error.status == 500:
            turn.crashes.append(time.monotonic())
        # A hub that crashes on every turn is only down.
        breaks_the_hub = len(turn.crashes) >= CRASHES_TO_GIVE_UP and turn.crashes[0] < self._stored_at
        if not _is_temporary(error) or (error.status == 500 and breaks_the_hub):
            if self._remove(turn):
                turn.report(logging.ERROR, "A turn was refused, and is not stored", error)
            return True
        if turn.failures == 1 and turn in self._turns:
            turn.report(logging.WARNING, "A turn is not stored yet, and will be sent again", error)
        return error.status == 500 and len(turn.crashes) >= CRASHES_TO_PASS

    def _make_all_due(self) -> None:
        with self._changed:
            for lane in self._lanes.values():
                lane.due, lane.pauses = 0, plans.backoff()
            self._changed.notify_all()

    def _wake_sender(self) -> None:
        """Wake the background thread, or start it."""
        with self._changed:
            self._changed.notify_all()
            if self._has_sender:
                return
            _flush_when_this_child_ends()
            try:
                threading.Thread(target=self._keep_sending, name="memoryhub-outbox", daemon=True).start()
            except RuntimeError as error:
                logger.warning("MemoryHub: Unsent turns wait for their user's next turn, or the exit. %s", error)
            else:
                self._has_sender = True

    def _keep_sending(self) -> None:
        while lane := self._next_lane():
            if self._pool.closed:  # a chat ended just as its client closed
                self._give_up()
            elif not self._run(self._send(lane)):
                time.sleep(BREATH_SECONDS)

    def _next_lane(self) -> Lane | None:
        """Wait for a lane to be due, and lease it. None once nothing is left, which ends the thread."""
        with self._changed:
            while self._lanes:
                lane = min(self._lanes.values(), key=lambda lane: lane.ready_at)
                if lane.ready_at <= time.monotonic() and self._lease(lane):
                    return lane
                self._changed.wait(lane.ready_at - time.monotonic())
            self._has_sender = False
            return None

    def _run(self, plan: Plan[object]) -> object:
        """Carry out a plan that has no caller to raise to."""
        try:
            return plans.run(plan, self._pool.http())
        except Exception:
            logger.exception("MemoryHub: Sending the unsent turns failed.")
            return None


_all: WeakSet[Outbox] = WeakSet()
# Those with turns, which must outlive a client that the program has let go of.
_waiting: set[Outbox] = set()
_finalized_processes: set[int] = set()


def discard(owner: Owner) -> None:
    """Drop a user's unsent turns from every client of this process, or they would undo an erasure."""
    for outbox in _waiting.copy():
        for lane in outbox._lanes_of(owner):
            for turn in list(lane.turns):
                outbox._remove(turn)


def _is_temporary(error: HubError) -> bool:
    """Whether a later try could succeed. Some proxies answer 404 while the hub behind them restarts."""
    return isinstance(error, Unavailable) or (error.status == 404 and not error.code)


def _pause_before(deadline: float) -> float:
    return max(0, min(BREATH_SECONDS, deadline - time.monotonic()))


def _report_lost(turns: list[Unsent], cause: str) -> None:
    if turns:
        logger.error("MemoryHub: Turns lost: %d. %s. %s", len(turns), cause, turns[0].error or "")
    for turn in turns:
        turn.notify(Unavailable(f"A turn is lost. {cause}. {turn.error or ''}".strip(), code="turn_lost"))


@atexit.register
def _flush_all() -> None:
    began, outboxes = time.monotonic(), _waiting.copy()
    for outbox in outboxes:
        outbox._make_all_due()  # their threads work while the first is waited for
    for outbox in outboxes:
        outbox._run(outbox.close(since=began))


def _flush_when_this_child_ends() -> None:
    """Arrange the final flush in a child of `multiprocessing`, which skips `atexit`."""
    if multiprocessing.parent_process() and os.getpid() not in _finalized_processes:
        _finalized_processes.add(os.getpid())
        multiprocessing.util.Finalize(None, _flush_all, exitpriority=0)


def _leave_to_the_parent() -> None:
    """Empty every outbox in a forked child. It has none of its parent's threads, and may have a lock that one held."""
    _waiting.clear()
    for outbox in _all:
        outbox._start_empty()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
