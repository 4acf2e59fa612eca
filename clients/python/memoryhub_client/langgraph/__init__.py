"""LangGraph's long-term store, kept in MemoryHub. It needs the extra `langgraph`."""

try:
    from .store import MemoryHubStore, ValueAltered
except ModuleNotFoundError as error:
    error.add_note("The store needs its extra: pip install 'memoryhub-client[langgraph]'")
    raise

__all__ = ["MemoryHubStore", "ValueAltered"]
