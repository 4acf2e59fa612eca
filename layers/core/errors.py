"""Errors that we expect. Their messages hold none of a user's words, so they are safe to show, store and log."""


class HubError(Exception):
    """The base of every error that we expect."""


class InvalidInput(HubError):
    """A caller gave a value that cannot be used, in the named field."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class EmbedderMismatch(HubError):
    """The stored vectors are not all in this process's embedding space."""


class LeaseLost(HubError):
    """Another worker has taken the job over, so this one must not commit."""


class AlreadyDecided(HubError):
    """Another reviewer, or newer evidence, got there first."""


class MasterKeyMissing(HubError):
    """The master key that a user's key was stored under is not at hand."""

    def __init__(self) -> None:
        super().__init__(
            "Encrypted text cannot be read: the master key that it was stored under is in neither "
            "MEMORYHUB_MASTER_KEY nor the file master_key in MEMORYHUB_HOME."
        )
