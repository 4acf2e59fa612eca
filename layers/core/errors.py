"""Errors that we expect. Their messages hold none of a user's words, so they are safe to show, store and log."""


class HubError(Exception):
    pass


class InvalidInput(HubError):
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
    def __init__(self) -> None:
        super().__init__(
            "Encrypted text cannot be read: the master key that it was stored under is in neither "
            "MEMORYHUB_MASTER_KEY nor the file master_key in MEMORYHUB_HOME."
        )
