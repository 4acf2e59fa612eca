"""Running a converted model: on ONNX Runtime where it could be exported, and otherwise on torch."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from layers.language import manifest
from layers.language.tokens import Encoded

Vector = NDArray[np.float32]
Run = Callable[[Encoded], Vector]


class Runtime:
    """Each text runs alone, on one thread, and several texts run side by side.

    An int8 result shifts with its batch mates, and at this size two threads on one text gain almost nothing.
    """

    def __init__(self, folder: Path, threads: int) -> None:
        self.pool = ThreadPoolExecutor(threads, thread_name_prefix="inference")
        if (folder / manifest.GRAPH).exists():
            self.run = on_onnx(folder / manifest.GRAPH)
        else:
            from layers.language.network import on_torch

            self.run = on_torch(folder)

    def run_all(self, texts: Iterable[Encoded]) -> Iterator[Vector]:
        return self.pool.map(self.run, texts)


def model_inputs(encoded: Encoded) -> dict[str, NDArray[np.int64]]:
    ids = np.array([encoded.ids], dtype=np.int64)
    types = np.array([encoded.type_ids], dtype=np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": types}


def on_onnx(graph: Path) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # The fused kernel is slower on a CPU than the two that it replaces, by a sixth of the whole run.
    session = onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
    names = [entry.name for entry in session.get_inputs()]

    def run(encoded: Encoded) -> Vector:
        inputs = model_inputs(encoded)
        return np.asarray(session.run(None, {name: inputs[name] for name in names})[0][0], dtype=np.float32)

    return run
