"""The Chinese catalogue. Its entries are compared, never its bytes, which vary with the version of gettext."""

import ast
import re
import subprocess
from gettext import GNUTranslations
from pathlib import Path

import pytest

from services.recall.block import summarise

ROOT = Path(__file__).resolve().parents[2]
PO = ROOT / "dashboard/locale/zh_Hans/LC_MESSAGES/django.po"
MO = PO.with_suffix(".mo")
UPDATE = "Run scripts/translate, translate what it lists, and run it again."


def run(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, f"{done.stderr}\n{UPDATE}"
    return done.stdout


def entries(mo):
    """Each translation by its context and English text, which is paired with 0 if it has a plural."""
    with mo.open("rb") as file:
        return {key: text for key, text in GNUTranslations(file)._catalog.items() if key}


@pytest.fixture(scope="module")
def updated(tmp_path_factory):
    """The .po as scripts/translate would leave it."""
    folder = tmp_path_factory.mktemp("catalogue")
    run(ROOT / "scripts/translate", folder)
    return folder / PO.name


def test_the_catalogue_has_every_string_of_the_source(updated):
    run("msgcmp", "--no-fuzzy-matching", "--use-fuzzy", "--use-untranslated", PO, updated)


def test_the_catalogue_has_no_other_strings(updated):
    run("msgcmp", "--no-fuzzy-matching", "--use-fuzzy", "--use-untranslated", updated, PO)
    assert run("msgattrib", "--only-obsolete", PO) == "", UPDATE


@pytest.mark.parametrize("unfinished", ["--untranslated", "--only-fuzzy"])
def test_every_string_is_translated(unfinished):
    assert run("msgattrib", unfinished, PO) == "", UPDATE


def test_the_compiled_catalogue_is_current(tmp_path):
    run("msgfmt", "--output-file", tmp_path / MO.name, PO)
    assert entries(MO) == entries(tmp_path / MO.name), UPDATE


def test_a_translation_keeps_its_placeholders_and_markup():
    # Chinese has one form, which stands for the English plural: the text just before the translation.
    unwrapped = PO.read_text(encoding="utf-8").replace('"\n"', "")
    _header, *pairs = re.findall(r'^msgid\S* "(.*)"\nmsgstr\S* "(.*)"', unwrapped, re.MULTILINE)
    assert len(pairs) == len(entries(MO)), UPDATE
    fixed = re.compile(r"%\(\w+\)[sd]|<[^>]+>")
    for english, chinese in pairs:
        assert sorted(fixed.findall(chinese)) == sorted(fixed.findall(english)), english


def test_the_layers_are_translated_by_it_too():
    assert summarise([], "我住在哪里？") == "没有想起相关的记忆。"


def test_no_string_is_marked_inside_an_f_string_where_extraction_cannot_see_it():
    marker = re.compile(r"_|n?p?gettext(_lazy|_noop)?")
    hidden = [
        f"{path}:{call.lineno}"
        for package in ("dashboard", "layers", "memoryhub", "services")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.JoinedStr)
        for call in ast.walk(node)
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and marker.fullmatch(call.func.id)
    ]
    assert hidden == []
