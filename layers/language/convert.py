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
from onnxruntime.quantization import QuantType, quantize_dynamic

from layers.language import manifest
from layers.language.catalog import DOWNLOAD_FAILED
from layers.language.manifest import Purpose
from layers.language.network import Network
from layers.language.runtime import model_inputs, on_onnx
from layers.language.tokens import GeneralTokenizer, SentencePieceTokenizer, Tokenizer

PROBES = [
    "Tea at four.",
    "We moved the API to PostgreSQL v17.2 on 3 May; it wasn't C++'s fault, and nobody has complained since.",
    "我上周五搬到成都了，新地址是人民南路 4 号。",
]
# The default models' int8 graphs are off by 0.1 at most; a broken export is off by 1 or more.
GREATEST_RELATIVE_ERROR = 0.3


def convert(network: Network, folder: Path) -> None:
    description = network.describe()
    tokenizer = _save_tokenizer(network, folder, description.max_tokens)
    try:
        _export(network, tokenizer, folder / manifest.GRAPH)
    except Exception as error:  # noqa: BLE001 - exporters fail in many ways, and torch can serve any model
        print(f"{network.name} cannot run on ONNX Runtime ({error}). Using torch, which is slower.", file=sys.stderr)
        (folder / manifest.GRAPH).unlink(missing_ok=True)
        network.original.save(str(folder / manifest.ORIGINAL))
    (folder / manifest.MANIFEST).write_text(description.model_dump_json(indent=2), encoding="utf-8")


def _save_tokenizer(network: Network, folder: Path, max_tokens: int) -> Tokenizer:
    """Keep the SentencePiece file if the model has one that gives the same ids, and else the general one."""
    network.original.tokenizer.backend_tokenizer.save(str(folder / manifest.TOKENIZER))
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
    second = PROBES[0] if network.purpose is Purpose.RERANKER else None
    samples = [tokenizer.encode(probe, second) for probe in PROBES]
    expected = np.array([network.run(sample) for sample in samples])
    inputs = model_inputs(samples[1])
    full = graph.with_name("full.onnx")
    try:
        torch.onnx.export(
            network,
            tuple(torch.from_numpy(value) for value in inputs.values()),
            str(full),
            input_names=list(inputs),
            dynamic_axes={name: {1: "tokens"} for name in inputs},
            dynamo=False,
        )
        # Gather is the vocabulary, which is most of a multilingual model.
        quantize_dynamic(full, graph, op_types_to_quantize=["MatMul", "Gather"], weight_type=QuantType.QInt8)
    finally:
        full.unlink(missing_ok=True)
    run = on_onnx(graph)
    error = np.linalg.norm(np.array([run(sample) for sample in samples]) - expected) / np.linalg.norm(expected)
    if not error <= GREATEST_RELATIVE_ERROR:
        raise ValueError(f"its int8 results are off by {error:.0%}")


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
