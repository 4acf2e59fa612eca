"""Working memory: conversations and their messages."""
