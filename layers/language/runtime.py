"""Running a converted model: on ONNX Runtime where it could be exported, and otherwise on torch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from layers.language import manifest
from layers.language.tokens import Encoded

Vector = NDArray[np.float32]
Run = Callable[[Encoded], Vector]


def load_runtime(folder: Path, threads: int) -> Run:
    """Texts run one at a time: an int8 result shifts with its batch mates, and padding wastes what a batch saves."""
    if (folder / manifest.GRAPH).exists():
        return onnx_runtime(folder / manifest.GRAPH, threads)
    from layers.language.network import torch_runtime

    return torch_runtime(folder, threads)


def model_inputs(encoded: Encoded) -> dict[str, NDArray[np.int64]]:
    ids = np.array([encoded.ids], dtype=np.int64)
    types = np.array([encoded.type_ids], dtype=np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": types}


def onnx_runtime(graph: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Spinning threads starve the hub's other processes on a small machine.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]

    def run(encoded: Encoded) -> Vector:
        inputs = model_inputs(encoded)
        return np.asarray(session.run(None, {name: inputs[name] for name in names})[0][0], dtype=np.float32)

    return run
