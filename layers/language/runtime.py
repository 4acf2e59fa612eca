"""Running a converted model: on ONNX Runtime where it could be exported, and otherwise on torch."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layers.language import manifest
from layers.language.tokens import Encoded

Vector = NDArray[np.float32]
Run = Callable[[Sequence[Encoded]], Vector]
"""A row for each text of a batch."""

# Reading the weights costs a run as much as ten tokens do, so a larger batch gains little.
BATCH_TOKENS = 160
MOST_PADDING = 10


class Batch:
    """Texts that have been handed to the runtime's threads."""

    def __init__(self, runtime: "Runtime", texts: Sequence[Encoded]) -> None:
        self._run, self._texts = runtime.run, texts
        self._coming = runtime.pool.submit(runtime.run, texts)
        self._rows: Vector | None = None

    def rows(self) -> Vector:
        if self._rows is None:
            # One that no thread has taken up may be queued behind batches that are needed later.
            self._rows = self._run(self._texts) if self._coming.cancel() else self._coming.result()
            self._texts = ()
        return self._rows


class Coming(NamedTuple):
    batch: Batch
    place: int

    def result(self) -> Vector:
        return np.asarray(self.batch.rows()[self.place])


class Runtime:
    """Each batch runs on one thread, and several run side by side: at this size two threads on one gain little."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.pool = ThreadPoolExecutor(threads, thread_name_prefix="inference")
        if (folder / manifest.GRAPH).exists():
            self.run = on_onnx(folder / manifest.GRAPH)
        else:
            from layers.language.network import on_torch

            self.run = on_torch(folder)

    def start(self, texts: Sequence[Encoded]) -> list[Coming]:
        coming: dict[int, Coming] = {}
        for places in batches([len(text.ids) for text in texts]):
            batch = Batch(self, [texts[place] for place in places])
            coming |= {place: Coming(batch, row) for row, place in enumerate(places)}
        return [coming[place] for place in range(len(texts))]


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The places of texts of about one length, since each is padded to the longest of its batch."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        padding = sum(lengths[place] - lengths[other] for other in batch)
        if batch and (lengths[place] * (len(batch) + 1) > BATCH_TOKENS or padding > MOST_PADDING):
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def model_inputs(batch: Sequence[Encoded]) -> dict[str, NDArray[np.int64]]:
    ids, mask, types = np.zeros((3, len(batch), max(len(text.ids) for text in batch)), dtype=np.int64)
    for row, text in enumerate(batch):
        end = len(text.ids)
        ids[row, :end], mask[row, :end], types[row, :end] = text.ids, 1, text.type_ids
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}


def on_onnx(graph: Path) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # The fused kernel is slower on a CPU than the two that it replaces, by a sixth of the whole run.
    session = onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
    names = [entry.name for entry in session.get_inputs()]

    def run(batch: Sequence[Encoded]) -> Vector:
        inputs = model_inputs(batch)
        return np.asarray(session.run(None, {name: inputs[name] for name in names})[0], dtype=np.float32)

    return run
