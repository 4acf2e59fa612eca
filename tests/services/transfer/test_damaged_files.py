"""What fuzzing the readers found."""

import io
import json
import zipfile
from datetime import UTC

import pytest

from layers.core.errors import InvalidInput
from services.transfer.imports.pieces import as_line, read_pieces
from services.transfer.imports.preview import survey


@pytest.fixture
def staged(tmp_path):
    """The pieces of a file, as its job would find them."""

    def staged(content):
        (file := tmp_path / "file").write_bytes(content)
        with io.BytesIO() as lines:
            survey(file, UTC, lambda share: None, lambda piece: lines.write(as_line(piece)))
            return [piece for piece, _ in read_pieces(lines)]

    return staged


@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: whole[:50] + whole[55:],
        lambda whole: whole.replace(b"conversations", b"\0onversations"),
    ],
    ids=["bytes lost in the middle", "a member without a name"],
)
def test_a_damaged_zip_is_refused(staged, spoil):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("conversations.json", json.dumps([{"role": "user", "content": "Hi"}]))
    with pytest.raises(InvalidInput, match="damaged"):
        staged(spoil(packed.getvalue()))


def test_metadata_that_is_nested_too_deeply_is_kept_as_text(staged):
    nested = "[" * 300 + "7" + "]" * 300
    (piece,) = staged(f'{{"memory": "Likes tea", "metadata": {{"deep": {nested}}}}}'.encode())
    assert piece.note.text == "Likes tea"
    assert json.dumps(piece.note.metadata["deep"]).replace('"', "") == nested


@pytest.mark.parametrize("line", [b"\n", b"[\n"])
def test_many_lines_that_begin_nothing_are_refused(staged, line):
    with pytest.raises(InvalidInput, match="neither JSON nor CSV"):
        staged(b"[" + line * 60_000)
