"""The Python client of MemoryHub, a memory server for AI agents."""

from .chat.wrapper import with_memory
from .clients import AsyncClient, Client
from .errors import HubError, JobFailed, NotFound, Refused, Unavailable

__all__ = ["AsyncClient", "Client", "HubError", "JobFailed", "NotFound", "Refused", "Unavailable", "with_memory"]
