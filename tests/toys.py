"""Instant models, and drawn slices that they answer correctly."""

import hashlib
from datetime import UTC, datetime

import numpy as np
import onnx

from app.imaging.preprocess import Preprocessing
from app.inference.manifest import (
    Code,
    ExamThresholds,
    Figure,
    KnownAnswer,
    Manifest,
    Report,
    Thresholds,
)
from app.inference.model import Model

CLASSES = ("glioma", "meningioma", "pituitary", "no_tumor")
SIZE_PX = 64

# A tumour is a broad, bright patch inside the scalp.
_DETECTOR = """
<ir_version: 10, opset_import: ["" : 20]>
toy (float[N, 1, 64, 64] image) => (float[N, {count}] probabilities {heat_output}) {{
    level = Constant<value_float = 0.8>()
    gain = Constant<value_float = 60.0>()
    one = Constant<value_float = 1.0>()
    channel = Constant<value_ints = [1]>()
    types = Constant<value = float[1, {types_count}] {{{types}}}>()
    means = AveragePool<kernel_shape = [6, 6], strides = [2, 2], pads = [2, 2, 2, 2],
                        count_include_pad = 1>(image)
    above = Sub(means, level)
    logits = Mul(above, gain)
    cells = Sigmoid(logits)
    heatmap = Squeeze(cells, channel)
    peak = GlobalMaxPool(cells)
    tumor = Flatten(peak)
    typed = Mul(tumor, types)
    free = Sub(one, tumor)
    probabilities = Concat<axis = 1>(typed, free)
}}
"""

# A head is much brighter in the middle than in the corners of its crop.
_SCREEN = """
<ir_version: 10, opset_import: ["" : 20]>
toy (float[N, 1, 64, 64] image) => (float[N, 2] probabilities) {{
    weights = Constant<value = float[64, 2] {{{weights}}}>()
    bias = Constant<value = float[2] {{8.0, 0.0}}>()
    means = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(image)
    flat = Flatten(means)
    logits = Gemm(flat, weights, bias)
    probabilities = Softmax(logits)
}}
"""


def head(tumor=False, size=128, at=(0.3, -0.2), seed=0):
    """A uint8 slice. `at` is the tumour's place, from -1 to 1 across the head."""
    y, x = (np.indices((size, size)) + 0.5 - size / 2) / (0.42 * size)
    radius = np.hypot(x / 0.85, y)
    image = np.select([radius < 0.88, radius < 0.94, radius < 1], [110, 40, 220], 0)
    if tumor:
        image[np.hypot(x - at[0], y - at[1]) < 0.2] = 230
    noise = np.random.default_rng(seed).normal(0, 2, image.shape)
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def detector_graph(types=(0.04, 0.94, 0.02), heatmap=True):
    text = _DETECTOR.format(
        count=len(types) + 1,
        types_count=len(types),
        types=", ".join(str(float(share)) for share in types),
        heat_output=", float[N, 32, 32] heatmap" if heatmap else "",
    )
    return onnx.parser.parse_model(text).SerializeToString()


def screen_graph():
    weights = np.zeros((8, 8, 2))
    weights[2:6, 2:6, 1] = 80 / 16
    weights[::7, ::7, 1] = -80 / 4
    text = _SCREEN.format(weights=", ".join(map(str, weights.ravel())))
    return onnx.parser.parse_model(text).SerializeToString()


def write_model(root, name, graph=None, **fields):
    """Write `root/name/`; `fields` override the manifest's. Returns the folder."""
    graph = graph or detector_graph()
    defaults = {
        "name": name,
        "version": "0.0.1",
        "created_at": datetime(2027, 1, 1, tzinfo=UTC),
        "description": "A toy for tests.",
        "intended_use": "For research use only.",
        "files": {"model.onnx": hashlib.sha256(graph).hexdigest()},
        "preprocessing": Preprocessing(size_px=SIZE_PX),
        "classes": CLASSES,
        "tumor_free_class": "no_tumor",
        "known_answer": KnownAnswer(log_probabilities=[], tolerance=0.01),
    }
    manifest = Manifest(**defaults | fields)
    answers = Model(manifest, graph).known_answers().tolist()
    known = KnownAnswer(log_probabilities=answers, tolerance=0.01)
    manifest = Manifest(**defaults | {"known_answer": known} | fields)
    folder = root / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(graph)
    (folder / "manifest.json").write_text(manifest.model_dump_json(indent=1))
    return folder


def write_toys(root):
    """A `locus` that calls every tumour a meningioma, an `mcnn2` that says glioma, a screen."""
    report = Report(
        count=10,
        groups=10,
        figures={"accuracy": Figure(value=0.9, low=0.6, high=1.0)},
        confusion={},
        score_histogram=[5, 0, 0, 0, 1, 0, 0, 0, 0, 4],
    )
    exam = ExamThresholds(negative_below=0.2, positive_from=0.8, span_mm=5, lone_slice_from=0.9)
    write_model(
        root,
        "locus",
        thresholds=Thresholds(
            image={"negative_below": 0.2, "positive_from": 0.8}, exam=exam, type_from=0.8
        ),
        typed_sequences=("t1c",),
        codes={"meningioma": Code(value="302820008", scheme="SCT", meaning="Meningioma")},
        reports={"val": report, "test": report},
    )
    write_model(
        root,
        "mcnn2",
        detector_graph((0.9, 0.05, 0.05), heatmap=False),
        caution="A reproduction of a paper that fails on outside scans.",
        reports={"test": report},
    )
    write_model(
        root,
        "screen",
        screen_graph(),
        role="screen",
        classes=("not_brain_mr", "brain_mr"),
        tumor_free_class=None,
        thresholds=Thresholds(image={"negative_below": 0.5, "positive_from": 0.5}),
    )
    return root
