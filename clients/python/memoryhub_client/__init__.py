"""The Python client of MemoryHub, a memory server for AI agents."""

from .clients import AsyncClient, Client
from .errors import HubError, NotFound, Refused, Unavailable

__all__ = ["AsyncClient", "Client", "HubError", "NotFound", "Refused", "Unavailable"]
