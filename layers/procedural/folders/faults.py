"""Why a file cannot be read. A message may name a file or a line, and quotes nothing of what they say."""

from django.utils.translation import gettext

from layers.core.errors import InvalidInput


class Unreadable(InvalidInput):
    def __init__(self, message: str, line: int | None = None) -> None:
        if line is not None:
            message = gettext("Line %(line)d: %(message)s") % {"line": line, "message": message}
        super().__init__("file", message)
