"""Download a model and convert it to int8 ONNX: `python -m layers.language.convert PURPOSE NAME FOLDER`.

It runs as a process of its own, so that torch's memory is given back when it ends.
"""

import logging
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

from layers.language import deberta, lexicon, manifest
from layers.language.catalog import DOWNLOAD_FAILED
from layers.language.manifest import Purpose
from layers.language.network import Network
from layers.language.quantizing import quantize
from layers.language.runtime import Vector, model_inputs, on_onnx
from layers.language.statements import judge
from layers.language.tokens import Encoded, GeneralTokenizer, SentencePieceTokenizer, Tokenizer

PROBES = [
    "Tea at four.",
    "We moved the API to PostgreSQL v17.2 on 3 May; it wasn't C++'s fault, and nobody has complained since.",
    "我上周五搬到成都了，新地址是人民南路 4 号。",
]
# A model that int8 moves further than this keeps its full precision.
GREATEST_RELATIVE_ERROR = 0.3


def convert(network: Network, folder: Path) -> None:
    description = network.describe()
    tokenizer = _save_tokenizer(network, folder, description.max_tokens)
    try:
        _export(network, tokenizer, folder / manifest.GRAPH)
    except Exception as error:
        if network.purpose.adapter:  # our own models do export, so this is a fault to be told
            raise
        print(f"{network.name} cannot run on ONNX Runtime ({error}). Using torch, which is slower.", file=sys.stderr)
        (folder / manifest.GRAPH).unlink(missing_ok=True)
        network.original.save(str(folder / manifest.ORIGINAL))
    (folder / manifest.MANIFEST).write_text(description.model_dump_json(indent=2), encoding="utf-8")


def _save_tokenizer(network: Network, folder: Path, max_tokens: int) -> Tokenizer:
    """Keep the SentencePiece file if the model has one that gives the same ids, and else the general one."""
    if network.purpose is Purpose.JUDGE:
        (folder / manifest.SENTENCEPIECE).write_bytes(vocabulary := deberta.vocabulary())
        return judge.Tokenizer(vocabulary)
    network.tokenizer.backend_tokenizer.save(str(folder / manifest.TOKENIZER))
    general = GeneralTokenizer(folder / manifest.TOKENIZER, max_tokens)
    if source := _sentencepiece_file(network.name):
        light = SentencePieceTokenizer(source, max_tokens)
        cases = [(probe, second) for probe in PROBES for second in (None, PROBES[0])]
        if all(light.encode(*case) == general.encode(*case) for case in cases):
            shutil.copyfile(source, folder / manifest.SENTENCEPIECE)
            (folder / manifest.TOKENIZER).unlink()
    return general


def _sentencepiece_file(name: str) -> Path | None:
    file = "sentencepiece.bpe.model"
    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).exists() else None
    try:
        return Path(hf_hub_download(name, file))
    except EntryNotFoundError:
        return None


def _export(network: Network, tokenizer: Tokenizer, graph: Path) -> None:
    second = None if network.purpose is Purpose.EMBEDDER else PROBES[0]
    samples = [tokenizer.encode(probe, second) for probe in PROBES]
    expected = _rows([network.run([sample])[0] for sample in samples], samples)
    inputs = model_inputs(samples)
    torch.onnx.export(
        network,
        tuple(torch.from_numpy(value) for value in inputs.values()),
        str(graph),
        input_names=list(inputs),
        dynamic_axes={name: {0: "texts", 1: "tokens"} for name in inputs},
        dynamo=False,
    )
    if not _agrees(graph, samples, expected):
        raise ValueError("its results differ from the original's")
    small = graph.with_name("int8.onnx")
    try:
        quantize(graph, small, _typical(tokenizer, network.purpose), by_token=network.purpose is Purpose.JUDGE)
        if _agrees(small, samples, expected):
            small.replace(graph)
            return
    except Exception as error:  # noqa: BLE001 - the graph works as it is
        print(f"{network.name} cannot be put into 8 bits ({error}). Using 32, which is slower.", file=sys.stderr)
    small.unlink(missing_ok=True)
    graph.with_name(manifest.TABLE).unlink(missing_ok=True)


def _typical(tokenizer: Tokenizer, purpose: Purpose) -> list[Encoded]:
    """Sentences and paragraphs in both languages. A reranker reads each after a query that fits it, or the last one."""
    texts = lexicon.lines("calibration")
    if purpose in (Purpose.EMBEDDER, Purpose.READER, Purpose.QUERY_ENCODER):
        return [tokenizer.encode(text) for text in texts]
    return [tokenizer.encode(texts[place - place % 2][:30], text) for place, text in enumerate(texts)]


def _agrees(graph: Path, samples: list[Encoded], expected: Vector) -> bool:
    """Both alone and padded into one batch."""
    run = on_onnx(graph)
    results = _rows(list(run(samples)), samples), _rows([run([sample])[0] for sample in samples], samples)
    return all(np.linalg.norm(one - expected) < GREATEST_RELATIVE_ERROR * np.linalg.norm(expected) for one in results)


def _rows(results: list[Vector], samples: list[Encoded]) -> Vector:
    """Without the rows of padding, where there is one for each token."""
    return np.vstack([np.atleast_2d(one)[: len(sample.ids)] for one, sample in zip(results, samples, strict=True)])


def main(purpose: str, name: str, folder: str) -> int:
    warnings.simplefilter("ignore")  # tracing warns about every branch that it freezes; the probes check the result
    logging.disable(logging.WARNING)
    try:
        network = Network(name, Purpose(purpose))
    except (OSError, ValueError) as error:
        print(f"{type(error).__name__}: {str(error).strip().splitlines()[0]}", file=sys.stderr)
        return DOWNLOAD_FAILED
    convert(network, Path(folder))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
