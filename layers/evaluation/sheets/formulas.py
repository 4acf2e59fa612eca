"""Keeping a spreadsheet from running a cell. Where its separator is not ours, a cell begins mid-text too."""

import re

_START = r"""((?:^|[;\t\r\n])[ "]*)"""
_SIGN = r"""(?=['"\s]*[=+\-@＝＋－＠])"""
_LIVE, _DEFUSED = re.compile(_START + _SIGN), re.compile(f"{_START}'{_SIGN}")


def defused(cell: str) -> str:
    return _LIVE.sub(r"\1'", cell)


def restored(cell: str) -> str:
    return _DEFUSED.sub(r"\1", cell)
