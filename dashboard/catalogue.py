"""Keeping the Chinese catalogue in step with the source: `python -m dashboard.catalogue`. It needs the dev extra."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from babel.messages import Catalog, Message, mofile, pofile
from babel.messages.extract import DEFAULT_KEYWORDS, extract
from django.utils.translation.template import templatize

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ["dashboard/**/*.py", "layers/**/*.py", "services/**/*.py", "memoryhub/**/*.py", "templates/**/*.html"]
PO = ROOT / "dashboard/locale/zh_Hans/LC_MESSAGES/django.po"
MO = PO.with_suffix(".mo")
KEYWORDS = {
    **DEFAULT_KEYWORDS,
    **{f"{name}_lazy": DEFAULT_KEYWORDS[name] for name in ("gettext", "ngettext", "pgettext", "npgettext")},
    "gettext_noop": None,
}


def strings_in_source() -> Catalog:
    found = Catalog()
    for path in sorted(path for pattern in SOURCES for path in ROOT.glob(pattern)):
        for _line, message, _comments, context in extract("python", BytesIO(_as_python(path).encode()), KEYWORDS):
            found.add(message, context=context)
    return found


def translations() -> Catalog:
    with PO.open("rb") as file:
        return pofile.read_po(file)


def untranslated(catalogue: Catalog) -> Iterator[Message]:
    for message in catalogue:
        strings = [message.string] if isinstance(message.string, str) else message.string or [""]
        if message.id and (message.fuzzy or not all(strings)):
            yield message


def compiled(catalogue: Catalog) -> bytes:
    buffer = BytesIO()
    mofile.write_mo(buffer, catalogue)
    return buffer.getvalue()


def update() -> None:
    catalogue = translations()
    catalogue.update(strings_in_source(), no_fuzzy_matching=True, update_creation_date=False)
    with PO.open("wb") as file:
        pofile.write_po(file, catalogue, width=0, no_location=True, sort_output=True, ignore_obsolete=True)
    MO.write_bytes(compiled(translations()))
    for message in untranslated(catalogue):
        print(f"To translate in {PO.relative_to(ROOT)}: {message.id!r}")


def _as_python(path: Path) -> str:
    source = path.read_text(encoding="utf-8")
    if path.suffix == ".py":
        return source
    # A template's indentation is not Python's.
    return "\n".join(line.strip() for line in templatize(source).splitlines())


if __name__ == "__main__":
    update()
