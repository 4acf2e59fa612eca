"""The branch that was kept, where edits and regenerations have made a tree of a conversation."""


def path_to(leaf: str, parents: dict[str, str]) -> list[str]:
    """From the root. A loop of parents ends it."""
    path: dict[str, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))
