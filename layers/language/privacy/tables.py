"""Credentials in tables: Markdown, CSV, TSV, HTML, SQL's inserts, and what psql, mysql and other programs print."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from layers.language.privacy.findings import SensitiveSpan, expression
from layers.language.privacy.passwords import is_placeholder, is_random, is_strong, is_talk, kind_of_name

_LINE = re.compile(r"[^\r\n]+|(?<=\n)(?=\r?\n)")
_RULE = re.compile(r"[\s|:+=─-╿-]+")
_LABEL = re.compile(r"(?:[\w#][\w .#/()（）-]{0,39})?")
_WRAPPING = " \r\"'`"
# Each reads one cell, with what parts it from the one before.
_CELLS = {
    "|": re.compile(r"(?:^|[|│┃])((?:\\\||[^|│┃])*+)"),
    "│": re.compile(r"(?:^|│)([^│]*+)"),
    "\t": re.compile(r"(?:^|\t)([^\t]*+)"),
    ",": re.compile(r'(?:^|[,，])( ?"(?:[^"]|"")*+"|[^,，]*+)'),
    "，": re.compile(r"(?:^|，)([^，]*+)"),
    ";": re.compile(r'(?:^|;)( ?"(?:[^"]|"")*+"|[^;]*+)'),
    "  ": re.compile(r"((?:\S| (?=\S))++)"),
}
_LONGEST_HEADER = 1000
_HTML_ROW = re.compile(r"<tr\b[^<>]{0,200}>((?:[^<]++|<(?!/?tr\b))*+)", re.IGNORECASE)
_HTML_CELL = re.compile(r"<t[dh]\b[^<>]{0,200}>(?:\s*+<(?!t[dh]\b)\w[^<>]{0,200}>){0,3}\s*+([^<\r\n]*+)", re.IGNORECASE)
_SQL_COLUMNS = re.compile(r"\(([^()]{1,1000}+)\)\s*+values", re.IGNORECASE)
_SQL_VALUE = r"""'(?:[^'\n]|'')*+'|"[^"\n]*+"|(?:[^\s,()'"]|\([^()]{0,200}+\))++"""
_SQL_ROW = re.compile(rf",?\s*+\(((?:[\s,]*+(?:{_SQL_VALUE}))++)\s*+\)")
_SQL_CELL = re.compile(f"({_SQL_VALUE})")
_SQL_NAME = re.compile(r"([\w$]++)")


class _Cell(NamedTuple):
    start: int
    text: str


class _Header(NamedTuple):
    """A table's first row: its delimiter, and the kind of credential that each column holds, if any."""

    delimiter: str
    kinds: list[str | None]
    lists_accounts: bool
    """If so, even a plain word under "password" is one."""


def secrets_in_tables(text: str, names: list[re.Match[str]]) -> Iterator[SensitiveSpan]:
    """Find the credentials in a text's tables. `names` are the places where a credential may be named."""
    if names:
        yield from _in_lines(text, names)
        yield from _in_html(text)
        yield from _in_inserts(text)


def _in_html(text: str) -> Iterator[SensitiveSpan]:
    header, done = None, 0
    for row in _HTML_ROW.finditer(text):
        cells = _cells_in(row, _HTML_CELL)
        if text.find("</table", done, row.start()) >= 0:
            header = None
        done = row.start()
        if header:
            yield from _in_row(cells, header)
        elif found := _beside_its_name(cells, "|"):
            yield found
        elif cells:
            header = _header(cells, "|", "")


def _in_inserts(text: str) -> Iterator[SensitiveSpan]:
    done = 0
    for columns in _SQL_COLUMNS.finditer(text):
        names = _cells_in(columns, _SQL_NAME) if columns.start() >= done else []
        header = _header(names, "|", "") if names else None
        done = max(done, columns.end())
        while header and (row := _SQL_ROW.match(text, done)):
            done = row.end()
            # What has no quotes is a number, a parameter or a call.
            cells = _cells_in(row, _SQL_CELL)
            literals = [cell if text[cell.start - 1] in "'\"" else _Cell(cell.start, "") for cell in cells]
            yield from _in_row(literals, header)


def _cells_in(row: re.Match[str], cell: re.Pattern[str]) -> list[_Cell]:
    """Return the cells of an HTML or SQL row. Both patterns have what they enclose as their first group."""
    return [_unwrapped(found[1], found.start(1)) for found in cell.finditer(row.string, *row.span(1))]


def _unwrapped(written: str, start: int) -> _Cell:
    content = written.strip(_WRAPPING)
    if content.startswith("**") and content.endswith("**"):
        content = content[2:-2]
    return _Cell(start + written.find(content), content)


def _in_lines(text: str, names: list[re.Match[str]]) -> Iterator[SensitiveSpan]:
    """Find credentials in plain-text tables. Only a line that has one of the names can head one."""
    done = 0
    for name in names:
        if name.start() < done:
            continue
        line = _LINE.match(text, text.rfind("\n", 0, name.start()) + 1)
        if not line or line.end() < name.end():
            done = text.find("\n", name.end()) % (len(text) + 1)
            continue
        done = line.end()
        delimiter = next((one for one in _CELLS if one in line[0].strip(" ")), None)
        if not delimiter or len(line[0]) > _LONGEST_HEADER:
            continue
        cells = _cells(line, delimiter)
        if found := _beside_its_name(cells, delimiter):
            yield found
        elif header := _header(cells, delimiter, line[0]):
            for end, row in _rows(text, done, header):
                findings = list(_in_row(row, header))
                yield from findings
                if not findings and any(cell.text.isalpha() and kind_of_name(cell.text) for cell in row):
                    break  # it may head another table, or be a name beside its value
                done = end


def _cells(line: re.Match[str], delimiter: str) -> list[_Cell]:
    # The space keeps an empty first cell from being an empty match.
    cells = _CELLS[delimiter].finditer(f" {line[0]}")
    return [_unwrapped(cell[1], line.start() - 1 + cell.start(1)) for cell in cells]


def _beside_its_name(cells: list[_Cell], delimiter: str) -> SensitiveSpan | None:
    """Find a credential in the cell next to its name, as in the row `| Password | X |`."""
    filled = [cell for cell in cells if cell.text]
    if len(filled) != 2 or delimiter in ",，;" or not _LABEL.fullmatch(filled[0].text):
        return None
    kind, (start, value) = kind_of_name(filled[0].text), filled[1]
    return SensitiveSpan(start, start + len(value), kind) if kind and _is_secret(value, kind, plain=False) else None


def _header(cells: list[_Cell], delimiter: str, line: str) -> _Header | None:
    """Read a row as a header. Return None unless one of its labels names a credential."""
    # Words may lead up to a header on its line: "Here it is: user,password".
    labels = [re.split("[:`] ?", cells[0].text)[-1], *(cell.text for cell in cells[1:])]
    if not all(_LABEL.fullmatch(label) for label in labels):
        return None
    kinds = ["password" if label.lower() == "pass" else kind_of_name(label.partition(" (")[0]) for label in labels]
    others = " | ".join(label for label, kind in zip(labels, kinds, strict=True) if not kind).lower().replace("_", " ")
    if expression("postal_words", r"\b{}\b").search(others) or re.search("gpio|signal|function", others):
        kinds = [None if kind == "pin" else kind for kind in kinds]
    if "fail" in others:
        kinds = [None if label.lower() == "pass" else kind for label, kind in zip(labels, kinds, strict=True)]
    if not any(kinds) or (delimiter in ",;" and not labels[-1]):  # code lists its names so
        return None
    lists_accounts = bool(expression("account_names").search(others))
    may_be_code = delimiter == "  " or (delimiter in ",;" and f"{delimiter} " in line)
    return _Header(delimiter, kinds, lists_accounts and not may_be_code) if lists_accounts or not may_be_code else None


def _rows(text: str, start: int, header: _Header) -> Iterator[tuple[int, list[_Cell]]]:
    """Yield each row's end and cells, up to the first line that is no row of this table."""
    for line in _LINE.finditer(text, start):
        if _RULE.fullmatch(line[0]):
            continue
        row = _cells(line, header.delimiter)
        is_ragged = len(row) > 1 and header.delimiter in "|\t" and abs(len(row) - len(header.kinds)) == 1
        if len(row) != len(header.kinds) and not is_ragged:
            return
        yield line.end(), row


def _in_row(row: list[_Cell], header: _Header) -> Iterator[SensitiveSpan]:
    for (start, value), kind in zip(row, header.kinds, strict=False):
        if kind and _is_secret(value, kind, plain=header.lists_accounts):
            yield SensitiveSpan(start, start + len(value), kind)


def _is_secret(value: str, kind: str, *, plain: bool) -> bool:
    if len(value) < 3 or is_placeholder(value) or expression("column_types").fullmatch(value.lower()):
        return False
    if kind == "pin":
        return bool(re.fullmatch(r"\d{4,8}", value))
    if kind == "token":
        return is_random(value, 12)
    return is_strong(value) or (plain and value.isascii() and not is_talk(value))
