import io
from contextlib import contextmanager
from dataclasses import replace

import pytest
from django.core.management import call_command

from layers.consolidation import remembering
from layers.semantic import cards
from tests.layers.semantic.rebuilds import NOTHING, everything


@pytest.fixture
def older_extractor(monkeypatch):
    """While it is in force, it `misses` some texts, `misreads` fields of others, and `invents` statements."""

    @contextmanager
    def older_extractor(misses=(), misreads=None, invents=None):
        def statements_for(subject, turns, embeddings):
            found = []
            for turn in turns:
                text, turn.episode.text = turn.episode.text, (invents or {}).get(turn.episode.text, turn.episode.text)
                for one in [] if text in misses else todays(subject, [turn], embeddings):
                    found.append(replace(one, claim=replace(one.claim, **(misreads or {}).get(text, {}))))
                turn.episode.text = text
            return found

        todays = remembering.statements_for
        with monkeypatch.context() as patch:
            patch.setattr(remembering, "statements_for", statements_for)
            patch.setattr(cards, "EXTRACTOR", "rules-1")
            yield

    return older_extractor


@pytest.fixture
def rebuild(workspace):
    """Preview, apply, and apply again, holding each to its promise. Return what the first application printed."""

    def run(*options):
        call_command("reextract", workspace.name, *options, stdout=(printed := io.StringIO()))
        return printed.getvalue()

    def rebuild(*options):
        before = everything()
        preview = run(*options)
        assert everything() == before
        applied = run("--apply", *options)
        assert preview.splitlines()[:-2] == applied.splitlines()[:-1]
        after = everything()
        assert NOTHING in run("--apply", *options)
        assert everything() == after
        assert all(before[name].keys() <= after[name].keys() for name in before if name != "Passage")
        return applied

    return rebuild
