"""Rewriting a graph's products with its weights in 8 bits, on scales that are fixed from sample texts.

ONNX Runtime's own dynamic method takes its scales from each batch, so a text's result would depend on its neighbours.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from layers.language.manifest import TABLE
from layers.language.runtime import Vector, model_inputs
from layers.language.tokens import Encoded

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
    """`samples` are the kind of text that the model will read.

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
