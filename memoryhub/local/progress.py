import sys


def announce(step: str) -> None:
    """Progress goes to stderr, which leaves stdout to a command's result."""
    print(step, file=sys.stderr, flush=True)
