class StartupError(Exception):
    """Something that the operator has to put right. The message says what, and is shown without a traceback."""
