"""Download a model and convert it to int8 ONNX: `python -m layers.language.convert PURPOSE NAME FOLDER`.

It runs as a process of its own, so that torch's memory is given back when it ends.
"""

import logging
import shutil
import sys
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from layers.language import lexicon, model_cache, torch_models
from layers.language.model_cache import DOWNLOAD_FAILED, TABLE, ModelPurpose
from layers.language.model_io import Vector, model_inputs
from layers.language.runtime import on_onnx
from layers.language.statements import judge
from layers.language.tokens import Encoded, GeneralTokenizer, SentencePieceTokenizer, Tokenizer
from layers.language.torch_models import Network

# Texts on which the converted model must agree with the original.
PROBES = [
    "Tea at four.",
    "We moved the API to PostgreSQL v17.2 on 3 May; it wasn't C++'s fault, and nobody has complained since.",
    "我上周五搬到成都了，新地址是人民南路 4 号。",
]
# A model that int8 moves further than this keeps its full precision.
GREATEST_RELATIVE_ERROR = 0.3


def convert(network: Network, folder: Path) -> None:
    """Write a model's tokenizer, graph and manifest into a folder. One that cannot be exported is kept for torch."""
    description = network.describe()
    tokenizer = _save_tokenizer(network, folder, description.max_tokens)
    try:
        _export(network, tokenizer, folder / model_cache.GRAPH)
    except Exception as error:
        if network.purpose.adapter:  # our own models do export, so this is a fault to be told
            raise
        print(f"{network.name} cannot run on ONNX Runtime ({error}). Using torch, which is slower.", file=sys.stderr)
        (folder / model_cache.GRAPH).unlink(missing_ok=True)
        network.original.save(str(folder / model_cache.ORIGINAL))
    (folder / model_cache.MANIFEST).write_text(description.model_dump_json(indent=2), encoding="utf-8")


def _save_tokenizer(network: Network, folder: Path, max_tokens: int) -> Tokenizer:
    """Keep the SentencePiece file if the model has one that gives the same ids, and else the general one."""
    if network.purpose is ModelPurpose.JUDGE:
        (folder / model_cache.SENTENCEPIECE).write_bytes(vocabulary := torch_models.vocabulary())
        return judge.PairTokenizer(vocabulary)
    network.tokenizer.backend_tokenizer.save(str(folder / model_cache.TOKENIZER))
    general = GeneralTokenizer(folder / model_cache.TOKENIZER, max_tokens)
    if source := _sentencepiece_file(network.name):
        light = SentencePieceTokenizer(source, max_tokens)
        cases = [(probe, second) for probe in PROBES for second in (None, PROBES[0])]
        if all(light.encode(*case) == general.encode(*case) for case in cases):
            shutil.copyfile(source, folder / model_cache.SENTENCEPIECE)
            (folder / model_cache.TOKENIZER).unlink()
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
    """Export the graph and check it against the original. Quantize it too, if the results still agree."""
    second = None if network.purpose is ModelPurpose.EMBEDDER else PROBES[0]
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
        quantize(
            graph,
            small,
            _calibration_samples(tokenizer, network.purpose),
            by_token=network.purpose is ModelPurpose.JUDGE,
        )
        if _agrees(small, samples, expected):
            small.replace(graph)
            return
    except Exception as error:  # noqa: BLE001 - the graph works as it is
        print(f"{network.name} cannot be put into 8 bits ({error}). Using 32, which is slower.", file=sys.stderr)
    small.unlink(missing_ok=True)
    graph.with_name(model_cache.TABLE).unlink(missing_ok=True)


def _calibration_samples(tokenizer: Tokenizer, purpose: ModelPurpose) -> list[Encoded]:
    """Encode sample sentences and paragraphs in both languages, to fix the scales from.

    A model that reads pairs gets each after a query that fits it, or after the last one.
    """
    texts = lexicon.lines("calibration")
    if purpose in (ModelPurpose.EMBEDDER, ModelPurpose.READER, ModelPurpose.QUERY_ENCODER):
        return [tokenizer.encode(text) for text in texts]
    return [tokenizer.encode(texts[place - place % 2][:30], text) for place, text in enumerate(texts)]


def _agrees(graph: Path, samples: list[Encoded], expected: Vector) -> bool:
    """Whether the graph gives the expected results, both for each sample alone and padded into one batch."""
    run = on_onnx(graph)
    results = _rows(list(run(samples)), samples), _rows([run([sample])[0] for sample in samples], samples)
    return all(np.linalg.norm(one - expected) < GREATEST_RELATIVE_ERROR * np.linalg.norm(expected) for one in results)


def _rows(results: list[Vector], samples: list[Encoded]) -> Vector:
    """Stack the results, without the rows of padding where a model gives a row for each token."""
    return np.vstack([np.atleast_2d(one)[: len(sample.ids)] for one, sample in zip(results, samples, strict=True)])


# --- Quantizing to 8 bits

# A few channels are twenty times as wide as the rest. This share of that, as a power, moves into the weights.
SMOOTHING = 0.6
# Processors without VNNI add two products in 16 bits, which a weight of 8 bits could overflow.
LARGEST_WEIGHT = 63
# Where zero lies in a byte that is scaled by its token's peak. An activation has little below it.
TOKEN_ZERO = 64
# The bytes from which a table gets a file of its own. That is mapped, so only the rows in use take memory.
MAPPED_FROM = 2**25
_CONTRIB = "com.microsoft"


@dataclass(frozen=True)
class _Range:
    """What one input of a product is divided by, channel by channel, and how the result maps to a byte."""

    divisors: Vector
    step: float
    zero: int

    @classmethod
    def of(cls, lowest: Vector, highest: Vector) -> "_Range":
        widths = np.maximum(highest, -lowest)
        divisors = np.maximum(widths, max(float(np.median(widths)), 1e-6)) ** SMOOTHING
        low, high = min(float((lowest / divisors).min()), 0), max(float((highest / divisors).max()), 1e-6)
        step = (high - low) / 255
        return cls(divisors.astype(np.float32), step, round(-low / step))


def quantize(source: Path, target: Path, samples: Sequence[Encoded], *, by_token: bool = False) -> None:
    """Rewrite a graph's matrix products with 8-bit weights, on scales that are fixed from sample texts.

    ONNX Runtime's own dynamic method takes its scales from each batch, so a text's result would depend on its
    neighbours. `samples` are the kind of text that the model will read.

    `by_token` scales the wide activation of each feed-forward layer by each token's own peak. DeBERTa's is too sparse
    for samples to foretell.
    """
    # Gather is the vocabulary, which is most of a multilingual model.
    quantize_dynamic(source, target, op_types_to_quantize=["Gather"], weight_type=QuantType.QInt8)
    model = onnx.load(target)
    matrices = {tensor.name for tensor in model.graph.initializer if len(tensor.dims) == 2}
    products = [node for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in matrices]
    ranges = _ranges(model, list(dict.fromkeys(node.input[0] for node in products)), samples)
    _Rewriter(model.graph, ranges, by_token=by_token).replace(products)
    for node in model.graph.node:
        if node.op_type == "Gelu":  # by tanh it takes half the time, and errs less than the rounding after it
            del node.attribute[:]
            node.attribute.append(helper.make_attribute("approximate", "tanh"))
    if all(entry.domain != _CONTRIB for entry in model.opset_import):
        model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
    onnx.save(model, target, save_as_external_data=True, location=TABLE, size_threshold=MAPPED_FROM)
    if (table := target.with_name(TABLE)).exists():  # onnx lets only its owner read it
        table.chmod(target.stat().st_mode)


def _ranges(model: onnx.ModelProto, names: list[str], samples: Sequence[Encoded]) -> dict[str, _Range]:
    """Run the samples, and measure the range of each named activation."""
    results = len(model.graph.output)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    del model.graph.output[results:]
    ends: dict[str, list[Vector]] = defaultdict(list)
    for sample in samples:
        inputs = model_inputs([sample])
        seen = session.run(names, {entry.name: inputs[entry.name] for entry in session.get_inputs()})
        for name, values in zip(names, seen, strict=True):
            tokens = values.reshape(-1, values.shape[-1])
            ends[name] += [tokens.min(axis=0), tokens.max(axis=0)]
    return {name: _Range.of(np.min(found, axis=0), np.max(found, axis=0)) for name, found in ends.items()}


class _Rewriter:
    """Replaces a graph's float matrix products with integer ones."""

    def __init__(self, graph: onnx.GraphProto, ranges: dict[str, _Range], *, by_token: bool) -> None:
        self._graph, self._ranges, self._by_token = graph, ranges, by_token
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._readers = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self._readers[name].append(node)

    def replace(self, products: list[NodeProto]) -> None:
        instead: dict[str, list[NodeProto]] = {}
        waiting = set(self._ranges)
        for node in products:
            inputs, outputs = self._constants[node.input[1]].dims
            if self._by_token and inputs > outputs:
                instead[node.output[0]] = self._scaled_by_token(node)
                continue
            first = self._to_bytes(node.input[0]) if node.input[0] in waiting else []
            waiting.discard(node.input[0])
            product = self._product(node)
            instead[product.output[0]] = []  # the sum with its bias, if that has been taken in
            instead[node.output[0]] = [*first, product]
        nodes = [new for node in self._graph.node for new in instead.get(node.output[0], [node])]
        read = {name for node in nodes for name in node.input}
        constants = [tensor for name, tensor in self._constants.items() if name in read]
        del self._graph.node[:], self._graph.initializer[:]
        self._graph.node.extend(nodes)
        self._graph.initializer.extend(constants)

    def _to_bytes(self, name: str) -> list[NodeProto]:
        known = self._ranges[name]
        factors = self._constant(f"{name}.factors", 1 / known.divisors)
        step = self._constant(f"{name}.step", np.array(known.step, np.float32))
        zero = self._constant(f"{name}.zero", np.array(known.zero, np.uint8))
        return [
            helper.make_node("Mul", [name, factors], [f"{name}.smooth"]),
            helper.make_node("QuantizeLinear", [f"{name}.smooth", step, zero], [f"{name}.bytes"]),
        ]

    def _scaled_by_token(self, node: NodeProto) -> list[NodeProto]:
        name, result = node.input[0], node.output[0]
        step = self._constant(f"{name}.step", np.array(1 / (255 - TOKEN_ZERO), np.float32))
        zero = self._constant(f"{name}.zero", np.array(TOKEN_ZERO, np.uint8))
        last = self._constant(f"{name}.axes", np.array([-1], np.int64))
        return [
            helper.make_node("ReduceMax", [name, last], [f"{name}.peak"]),
            helper.make_node("Div", [name, f"{name}.peak"], [f"{name}.unit"]),
            helper.make_node("QuantizeLinear", [f"{name}.unit", step, zero], [f"{name}.bytes"]),
            helper.make_node("MatMulIntegerToFloat", self._operands(node, 1), [f"{result}.unit"], domain=_CONTRIB),
            helper.make_node("Mul", [f"{result}.unit", f"{name}.peak"], [result]),
        ]

    def _operands(self, node: NodeProto, divisors: Vector | int) -> list[str]:
        (name, matrix), result = node.input, node.output[0]
        weights = numpy_helper.to_array(self._constants[matrix]) * divisors
        steps = np.maximum(np.abs(weights).max(axis=0), 1e-12) / LARGEST_WEIGHT
        rounded = self._constant(f"{result}.weights", np.round(weights / steps).astype(np.int8))
        return [f"{name}.bytes", rounded, f"{name}.step", self._constant(f"{result}.steps", steps), f"{name}.zero"]

    def _product(self, node: NodeProto) -> NodeProto:
        inputs = self._operands(node, self._ranges[node.input[0]].divisors[:, None])
        result, width = node.output[0], self._constants[node.input[1]].dims[1]
        (after, *others) = self._readers[result] or [node]
        biases = [one for one in after.input if one in self._constants and self._constants[one].dims == [width]]
        if after.op_type == "Add" and biases and not others:
            inputs, result = [*inputs, "", biases[0]], after.output[0]
        return helper.make_node("MatMulIntegerToFloat", inputs, [result], domain=_CONTRIB)

    def _constant(self, name: str, values: NDArray[np.generic]) -> str:
        self._constants[name] = numpy_helper.from_array(values, name)
        return name


# --- The command


def main(purpose: str, name: str, folder: str) -> int:
    warnings.simplefilter("ignore")  # tracing warns about every branch that it freezes; the probes check the result
    logging.disable(logging.WARNING)
    try:
        network = Network(name, ModelPurpose(purpose))
    except (OSError, ValueError) as error:
        print(f"{type(error).__name__}: {str(error).strip().splitlines()[0]}", file=sys.stderr)
        return DOWNLOAD_FAILED
    convert(network, Path(folder))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
