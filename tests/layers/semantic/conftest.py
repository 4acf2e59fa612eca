import io
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest
from django.core.management import call_command

from layers.language.model_io import JudgeOdds
from layers.language.statements.judge import Judge
from layers.semantic import cards
from layers.semantic.extraction import readings_of
from services.writing import messages
from tests.layers.semantic.rebuilds import NOTHING, everything


@pytest.fixture
def older_extractor(monkeypatch):
    """While it is in force, it `misses` some texts, `misreads` fields of others, and `invents` statements.

    With `judges`, those pairs of texts get that verdict, and all other different texts stand beside each other.
    """

    @contextmanager
    def older_extractor(misses=(), misreads=None, invents=None, judges=None):
        def make_statements(end_user, turns, _, embeddings):
            found = []
            for turn in turns:
                text, turn.episode.text = turn.episode.text, (invents or {}).get(turn.episode.text, turn.episode.text)
                for one in (
                    [] if text in misses else todays(end_user, [turn], readings_of(end_user, [turn]), embeddings)
                ):
                    found.append(replace(one, claim=replace(one.claim, **(misreads or {}).get(text, {}))))
                turn.episode.text = text
            return found

        def start(_, pairs):
            verdicts = [judges.get(pair, "repeats" if pair[0] == pair[1] else "stands_beside") for pair in pairs]
            return [partial(JudgeOdds, *(float(name == verdict) for name in JudgeOdds._fields)) for verdict in verdicts]

        todays = messages.make_statements
        with monkeypatch.context() as patch:
            patch.setattr(messages, "make_statements", make_statements)
            patch.setattr(cards, "EXTRACTOR", "rules-2")
            if judges is not None:
                patch.setattr(Judge, "start", start)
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
        assert all(before[name].keys() <= after[name].keys() for name in before if name not in ("Passage", "Relation"))
        return applied

    return rebuild
