"""Turns a MiniLM's published weights into an ONNX graph with 8-bit weights, without torch.

The graph takes one text, as `ids` and `types` of shape (1, tokens). An embedder returns the mean of its token
vectors, and a reranker one logit.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from backtrail_service.meaning.catalogue import Model

_HEADS = 12
_EPSILON = 1e-12
_RUNTIME_OPERATORS = "com.microsoft"
_LARGEST_BYTE = 127
_LARGEST_WEIGHT = 63
"""Processors without VNNI add pairs of products in 16 bits, which weights of the full 8 bits would overflow."""


def convert(model: Model, weights_file: Path, graph_file: Path) -> None:
    weights = {name.removeprefix("bert."): tensor for name, tensor in load_file(weights_file).items()}
    graph = _Graph(weights)
    is_reranker = model.role == "reranker"
    tokens = graph.embeddings()
    for number in range(model.layers):
        # A reranker's verdict rests on its first token, so its last layer need not work out the others.
        is_cut_short = is_reranker and number == model.layers - 1
        wanted = graph.first_token(tokens) if is_cut_short else tokens
        tokens = graph.layer(f"encoder.layer.{number}", wanted, tokens)
    if is_reranker:
        pooled = graph.node("Tanh", graph.exact_dense("pooler.dense", tokens))
        output = graph.exact_dense("classifier", pooled)
    else:
        output = graph.node("ReduceMean", tokens, axes=[1])
    onnx.save(graph.finished(output), graph_file)


class _Graph:
    """Collects nodes. Each method takes and returns the names of values."""

    def __init__(self, weights: dict[str, NDArray[Any]]) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def embeddings(self) -> str:
        table, scales = _quantized(self._weights["embeddings.word_embeddings.weight"], _LARGEST_BYTE)
        rows = self.node("Cast", self.node("Gather", self._constant(table), "ids"), to=TensorProto.FLOAT)
        words = self.node("Mul", rows, self.node("Gather", self._constant(scales[:, None]), "ids"))
        length = self.node("Shape", "ids", start=1)
        positions = self.node("Slice", self._weight("embeddings.position_embeddings.weight"), self._list(0), length)
        types = self.node("Gather", self._weight("embeddings.token_type_embeddings.weight"), "types")
        return self._add_and_normalize("embeddings", self.node("Add", words, positions), types)

    def first_token(self, tokens: str) -> str:
        return self.node("Gather", tokens, self._list(0), axis=1)

    def layer(self, name: str, wanted: str, tokens: str) -> str:
        """Add an encoder layer, in which the `wanted` tokens attend to all."""
        query = self._dense(f"{name}.attention.self.query", wanted)
        key = self._dense(f"{name}.attention.self.key", tokens)
        value = self._dense(f"{name}.attention.self.value", tokens)
        attended = self.node("MultiHeadAttention", query, key, value, num_heads=_HEADS, domain=_RUNTIME_OPERATORS)
        projected = self._dense(f"{name}.attention.output.dense", attended)
        mixed = self._add_and_normalize(f"{name}.attention.output", projected, wanted)
        widened = self.node("Gelu", self._dense(f"{name}.intermediate.dense", mixed), domain=_RUNTIME_OPERATORS)
        return self._add_and_normalize(f"{name}.output", self._dense(f"{name}.output.dense", widened), mixed)

    def exact_dense(self, name: str, values: str) -> str:
        product = self.node("MatMul", values, self._constant(self._weights[f"{name}.weight"].T))
        return self.node("Add", product, self._weight(f"{name}.bias"))

    def finished(self, output: str) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in ("ids", "types")]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_OPERATORS, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8)

    def _dense(self, name: str, values: str) -> str:
        matrix, scales = _quantized(self._weights[f"{name}.weight"], _LARGEST_WEIGHT)
        no_zero_point = ""
        inputs = (values, self._constant(matrix.T), self._constant(scales), no_zero_point, self._weight(f"{name}.bias"))
        return self.node("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME_OPERATORS)

    def _add_and_normalize(self, name: str, first: str, second: str) -> str:
        scale = self._weight(f"{name}.LayerNorm.weight")
        bias = self._weight(f"{name}.LayerNorm.bias")
        return self.node("LayerNormalization", self.node("Add", first, second), scale, bias, epsilon=_EPSILON)

    def _weight(self, name: str) -> str:
        return self._constant(self._weights[name])

    def _list(self, number: int) -> str:
        return self._constant(np.array([number], np.int64))

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name


def _quantized(matrix: NDArray[Any], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return a matrix as integers up to `largest`, and the scale of each row."""
    scales = np.maximum(np.abs(matrix).max(axis=1), _EPSILON) / largest
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales.astype(np.float32)
