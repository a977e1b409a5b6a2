"""How weights are stored in an ONNX file, and how torch gets them back."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxscript import ir, optimizer
from torch import Tensor

_PREFIX = "network."
_TRANSPOSED, _HALF = ".T", ".float16"
_INT8, _SCALE = "_quantized", "_scale"  # ONNX Runtime's names
_LARGE = 100_000
"""Smaller matrices (the patch embedding, the heads) cost little, and stay exact."""


def tidy(model: Any) -> onnx.ModelProto:
    """Fold the exporter's scaffolding, but no weight; drop its notes, which hold local paths."""

    def holds_no_weight(node: Any) -> bool | None:
        named = [value.name for value in node.inputs if value and value.is_initializer()]
        return False if any(name.startswith(_PREFIX) for name in named) else None

    optimizer.inline(model)
    optimizer.fold_constants(model, onnx_shape_inference=True, should_fold=holds_no_weight)
    optimizer.remove_unused_nodes(model)
    proto: onnx.ModelProto = ir.serde.serialize_model(model)
    graph = proto.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
        part.doc_string = ""
    return proto


def as_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    """Seven bits a weight: with eight, CPUs that lack VNNI saturate and answer differently."""
    model = onnx.load_from_string(model.SerializeToString())
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in list(model.graph.node):
        tensor = tensors.get(node.input[0]) if node.op_type == "Transpose" else None
        if tensor and len(tensor.dims) == 2 and np.prod(tensor.dims) > _LARGE:
            name = tensor.name + _TRANSPOSED
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).T, name))
            model.graph.node.remove(node)
            for user in model.graph.node:
                user.input[:] = [name if each == node.output[0] else each for each in user.input]
    chosen = [
        node.name
        for node in model.graph.node
        if node.op_type == "MatMul" and node.input[1].endswith(_TRANSPOSED)
    ]
    logging.disable(logging.WARNING)  # it advises a pre-processing step that renames the weights
    try:
        with TemporaryDirectory() as scratch:
            quantize_dynamic(
                model,
                path := Path(scratch, "int8.onnx"),
                op_types_to_quantize=["MatMul"],
                nodes_to_quantize=chosen,
                per_channel=True,
                reduce_range=True,
                weight_type=QuantType.QInt8,
            )
            return onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)


def as_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Half the file; the arithmetic stays in float32."""
    model = onnx.load_from_string(model.SerializeToString())
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, name + _HALF))
            cast = helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    return model


def recover(graph: Path) -> dict[str, Tensor]:
    """The torch state that a graph was exported from, to the precision that it was stored in."""
    stored = {t.name: numpy_helper.to_array(t) for t in onnx.load(graph).graph.initializer}
    state = {}
    for name, values in stored.items():
        if name.endswith(_INT8):
            name = name.removesuffix(_INT8)
            values = values * stored[name + _SCALE]
        if name.endswith(_TRANSPOSED):
            name, values = name.removesuffix(_TRANSPOSED), values.T
        if name.startswith(_PREFIX):
            state[name.removeprefix(_PREFIX).removesuffix(_HALF)] = torch.tensor(values)
    return state
