"""Bringing a file's history in: it is read once into pieces, previewed, and then stored a piece at a time."""
