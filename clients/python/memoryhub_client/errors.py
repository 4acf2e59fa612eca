"""What can go wrong. Every error is a `HubError`, and says what the hub said."""


class HubError(Exception):
    """A call to the hub failed. `status`, `code` and `field` are the hub's own, where it answered."""

    def __init__(self, message: str, status: int | None = None, code: str = "", field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.field = field


class Refused(HubError):
    """The request is at fault, and sending it again would not help."""


class NotFound(Refused):
    """The key's workspace holds no such thing."""


class Unavailable(HubError):
    """The hub is down, slow or busy, and the tries that were safe are used up."""


class JobFailed(HubError):
    """The hub took the work, and then gave up on it."""
