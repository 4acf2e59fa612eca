"""Running a converted model: on ONNX Runtime where it could be exported, and otherwise on torch."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from layers.language import model_cache
from layers.language.model_io import Run, Vector, model_inputs
from layers.language.tokens import Encoded

# Reading the weights costs a run as much as twenty tokens do.
BATCH_TOKENS = 256
MOST_PADDING = 20


class _Batch:
    """Texts that run together, on whichever thread takes them up first."""

    def __init__(self, texts: Sequence[Encoded]) -> None:
        self.rows: Future[Vector] = Future()
        self._unclaimed = [texts]

    def run(self, run: Run) -> None:
        """Run the batch and set its result. Nothing happens if another thread has taken it up."""
        try:
            texts = self._unclaimed.pop()
        except IndexError:
            return
        try:
            self.rows.set_result(run(texts))
        except BaseException as error:
            self.rows.set_exception(error)
            if not isinstance(error, Exception):  # such as Ctrl-C, which is meant for this thread
                raise


PendingVector = Callable[[], Vector]
"""Gives one text's result, and waits for that if it must."""


class Runtime:
    """Runs a model on batches of texts, in the background.

    Each batch runs on one thread, and several run side by side: at this size two threads on one gain little. A caller
    that waits runs batches meanwhile. So it counts as one of the threads, and its own work keeps a core.
    """

    def __init__(self, folder: Path, threads: int) -> None:
        self._helpers = ThreadPoolExecutor(max(threads - 1, 1), thread_name_prefix="inference")
        self._waiting: deque[_Batch] = deque()
        if (folder / model_cache.GRAPH).exists():
            self.run = on_onnx(folder / model_cache.GRAPH)
        else:
            from layers.language.torch_models import on_torch

            self.run = on_torch(folder)

    def start(self, texts: Sequence[Encoded]) -> list[PendingVector]:
        """Queue the texts, and return for each a function that waits for its result."""
        coming: dict[int, PendingVector] = {}
        for places in batches([len(text.ids) for text in texts]):
            self._waiting.append(batch := _Batch([texts[place] for place in places]))
            self._helpers.submit(self._run_next)
            coming |= {place: partial(self._result, batch, row) for row, place in enumerate(places)}
        return [coming[place] for place in range(len(texts))]

    def _result(self, batch: _Batch, row: int) -> Vector:
        batch.run(self.run)
        while not batch.rows.done() and self._run_next():
            pass
        return np.asarray(batch.rows.result()[row])

    def _run_next(self) -> bool:
        try:
            batch = self._waiting.popleft()
        except IndexError:
            return False
        batch.run(self.run)
        return True


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Group the places of texts by length, since each text is padded to the longest of its batch."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        padding = sum(lengths[place] - lengths[other] for other in batch)
        if batch and (lengths[place] * (len(batch) + 1) > BATCH_TOKENS or padding > MOST_PADDING):
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def on_onnx(graph: Path) -> Run:
    """Load a graph into ONNX Runtime, and return the function that runs a batch on it."""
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
