"""What the heads see of a sentence. An embedding holds the topic well and the grammar poorly, so cues add that."""

import numpy as np

from layers.language import lexicon
from layers.language.cues import cue, plain
from layers.language.runtime import Vector

# Beside a unit vector, a cue at full strength would escape the penalty on weights and decide alone.
_CUE_STRENGTH = 0.5


def with_cues(sentence: str, vector: Vector) -> Vector:
    folded = plain(sentence)
    present = [cue("lasting", key).is_in(folded) for key in lexicon.table("lasting") if key != "parts"]
    return np.concatenate([vector, np.array(present) * _CUE_STRENGTH], dtype=np.float32)
