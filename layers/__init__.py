"""The memory system. It knows nothing of HTTP."""
