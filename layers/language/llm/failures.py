"""How a call goes wrong. No message quotes a prompt or a reply, so each is safe to store and show."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Spent:
    prompt: int = 0
    completion: int = 0


NOTHING = Spent()


class LlmFailure(Exception):
    def __init__(self, message: str, *, spent: Spent = NOTHING, retry_after: float = 0) -> None:
        super().__init__(message)
        self.spent, self.retry_after = spent, retry_after


class Outage(LlmFailure):
    """The endpoint would have failed any request."""


class BadReply(LlmFailure):
    """This request, or the answer to it, was at fault. A smaller one may do better."""
