class ModelUnavailable(Exception):
    """A model cannot be had. The message says why, and is safe to show and to log."""
