"""Derives from an int8 graph the float one that a GPU runs."""

import onnx
from onnx import helper, numpy_helper


def as_float(graph: bytes) -> bytes:
    """The same weights, with no rounding of activations, so that images can share a batch.

    ONNX Runtime's quantiser writes each product as DynamicQuantizeLinear, MatMulInteger, Cast and
    a Mul by both scales. That last node becomes a plain MatMul, and the rest are left unused.
    """
    model = onnx.load_from_string(graph)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    makers = {name: node for node in model.graph.node for name in node.output}
    users = {name: node for node in model.graph.node for name in node.input}
    for product in [node for node in model.graph.node if node.op_type == "MatMulInteger"]:
        scaling = users[users[product.output[0]].output[0]]
        (scale,) = (weights[name] for name in makers[scaling.input[1]].input if name in weights)
        rounded, zero = (numpy_helper.to_array(weights[name]) for name in product.input[1::2])
        values = (rounded.astype("f4") - zero) * numpy_helper.to_array(scale)
        model.graph.initializer.append(numpy_helper.from_array(values, f"{product.name}.float"))
        inputs = [makers[product.input[0]].input[0], f"{product.name}.float"]
        scaling.CopyFrom(helper.make_node("MatMul", inputs, scaling.output))
    outputs = [output.name for output in model.graph.output]
    typed = onnx.shape_inference.infer_shapes(model)
    used: bytes = onnx.utils.Extractor(typed).extract_model(["image"], outputs).SerializeToString()
    return used
