"""A time in a sheet's cell."""

from datetime import datetime, tzinfo

from django.utils.translation import gettext as _

from layers.core.errors import InvalidInput
from layers.language.written_times import written_moment


def moment_of(written: str, zone: tzinfo, *, day_first: bool | None) -> datetime:
    try:
        return written_moment(written, zone, day_first=day_first)
    except ValueError as error:
        fault = _("Write the time with its year first, as 2025-03-01 or 2025-03-01 14:30.")
        raise InvalidInput("at", fault) from error
