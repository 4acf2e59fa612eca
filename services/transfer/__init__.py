"""Taking a user or a workspace out of the hub as one file."""
