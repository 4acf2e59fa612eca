"""The four layers of memory, what they share, and the reading of language."""
