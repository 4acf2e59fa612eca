"""Bringing an export back, into any workspace of any hub."""

from layers.transfer.restoring.service import restore_export

__all__ = ["restore_export"]
