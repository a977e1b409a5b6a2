"""Each model's size and speed. Neither depends on what it has learned, so none is trained."""

import timeit
from pathlib import Path
from statistics import median

import numpy as np

from app.inference import catalog
from app.inference.manifest import GRAPH_FILE
from app.inference.session import Session
from training.architectures import standard
from training.architectures.heads import HEADS
from training.architectures.registry import find
from training.export import to_onnx
from training.labels import NO_TUMOR, TYPES
from training.network import Network
from training.reproduce import corpora
from training.reproduce.programme import Row
from training.reproduce.results import Cost
from training.staged import Staged

_CLASSES = {"sartaj": 4, "sartaj-training": 4, "figshare": 3, "br35h": 2}
_RUNS = 15


def key(row: Row) -> str:
    return f"{row.experiment.paper.key}.{row.model}"


def of_row(row: Row, root: Path, cache: Path) -> Cost:
    architecture, corpus = row.experiment.architecture(), row.experiment.paper.corpus
    size_px, classes = architecture.preprocessing.size_px, _CLASSES[corpus]
    network = architecture.build(classes, False)
    if isinstance(network, Staged) and (head := HEADS.get(row.head, network.head)):
        # On random features every image is a support vector, so an SVM's cost is its greatest.
        images = corpora.split(corpora.listed(root, corpus), row.experiment, "random", 0)
        count = sum(sample.split == "train" for sample in images)
        shape = count, standard.width(network.features, size_px)
        features = np.random.default_rng(0).random(shape, np.float32)
        network.dense = head(features, np.arange(count) % classes)
    graph = cache / f"{key(row)}.onnx"
    if not graph.exists():
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        content = to_onnx(network, size_px).SerializeToString()
        (part := graph.with_suffix(".part")).write_bytes(content)
        part.replace(graph)
    return _measure(network, graph, size_px)


def of_locus() -> Cost:
    """The graph is the one that ships."""
    architecture = find("locus")
    network = architecture.build(len((*TYPES, NO_TUMOR)), False)
    graph = catalog.BUNDLED / "locus" / GRAPH_FILE
    return _measure(network, graph, architecture.preprocessing.size_px)


def milliseconds(graph: bytes, size_px: int, runs: int) -> float:
    """For one image on one thread."""
    session = Session(graph)
    image = np.random.default_rng(0).random((size_px, size_px), np.float32)
    return 1000 * median(timeit.repeat(lambda: session.run(image), number=1, repeat=runs))


def _measure(network: Network, graph: Path, size_px: int) -> Cost:
    return Cost(
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        latency_ms=round(milliseconds(graph.read_bytes(), size_px, _RUNS), 2),
    )
