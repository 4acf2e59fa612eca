import ast
import re

from dashboard import catalogue
from services.recall.block import summarise

UPDATE = "Run `python -m dashboard.catalogue`, translate what it lists, and run it again."


def ids(messages):
    return {(message.context, message.id) for message in messages if message.id}


def test_the_catalogue_has_the_strings_of_the_source_and_no_others():
    assert ids(catalogue.translations()) == ids(catalogue.strings_in_source()), UPDATE


def test_every_string_is_translated():
    assert [message.id for message in catalogue.untranslated(catalogue.translations())] == [], UPDATE


def test_a_translation_keeps_its_placeholders_and_markup():
    fixed = re.compile(r"%\(\w+\)[sd]|<[^>]+>")
    for message in catalogue.translations():
        if message.id:
            english, chinese = (
                (message.id[1], message.string[0]) if message.pluralizable else (message.id, message.string)
            )
            assert sorted(fixed.findall(chinese)) == sorted(fixed.findall(english)), english


def test_the_compiled_catalogue_is_current():
    assert catalogue.MO.read_bytes() == catalogue.compiled(catalogue.translations()), UPDATE


def test_the_layers_are_translated_by_it_too():
    assert summarise([], "我住在哪里？") == "没有想起相关的记忆。"


def test_no_string_is_marked_inside_an_f_string_where_extraction_cannot_see_it():
    hidden = [
        f"{path}:{call.lineno}"
        for pattern in catalogue.SOURCES
        for path in catalogue.ROOT.glob(pattern)
        if path.suffix == ".py"
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.JoinedStr)
        for call in ast.walk(node)
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id in catalogue.KEYWORDS
    ]
    assert hidden == []
