"""What the heads see of a sentence. An embedding holds the topic well and the grammar poorly, so cues add that."""

import numpy as np

from layers.language import lexicon
from layers.language.cues import cue, plain
from layers.language.recent import recent
from layers.language.runtime import Vector

# Beside a unit vector, a cue at full strength would escape the penalty on weights and decide alone.
_CUE_STRENGTH = 0.5


@recent
def lasting_cues(sentence: str) -> frozenset[str]:
    """The tables of data/lasting.toml that it matches."""
    folded = plain(sentence)
    return frozenset(key for key in _keys() if cue("lasting", key).is_in(folded))


def with_cues(sentence: str, vector: Vector) -> Vector:
    found = lasting_cues(sentence)
    present = [key in found for key in _keys()]
    return np.concatenate([vector, np.array(present) * _CUE_STRENGTH], dtype=np.float32)


def _keys() -> list[str]:
    return [key for key in lexicon.table("lasting") if key != "parts"]
