"""Filling in the fields that an export from an earlier release does not have."""

from layers.semantic.evidence import fill_in
from layers.semantic.models import Card, Evidence
from layers.semantic.offsets import offset_of
from layers.transfer.restoring.rows import Row


def fill_in_additions(instance: object, row: Row) -> None:
    match instance:
        case Card() if "utc_offset" not in row:
            instance.utc_offset = offset_of(instance)
        case Evidence() if "metadata" not in row:
            fill_in(instance)
