"""A whole hub in one archive, and back: its database, its stored files and its keys."""
