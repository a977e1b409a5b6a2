"""The pictures of an evaluation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL.Image import Image
from sklearn.metrics import roc_curve

from app.inference.manifest import Report
from training.intervals import Flags, Values


def roc(tumor: Flags, scores: Values, path: Path) -> None:
    false_alarms, found, _ = roc_curve(tumor, scores)
    figure = Figure((4.5, 4.5), layout="constrained")
    axes = figure.add_subplot(title="ROC", xlabel="False alarms", ylabel="Tumours found")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(false_alarms, found)
    figure.savefig(path, dpi=130)


def reliability(tumor: Flags, scores: Values, path: Path) -> None:
    figure = Figure((4.5, 4.5), layout="constrained")
    axes = figure.add_subplot(
        title="Reliability (cases in each bin)",
        xlabel="Tumour probability given",
        ylabel="Share with a tumour",
    )
    bins = np.minimum((10 * scores).astype(int), 9)
    members = [bins == number for number in np.unique(bins)]
    points = [(scores[member].mean(), tumor[member].mean()) for member in members]
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(*zip(*points, strict=True), "o-")
    for point, member in zip(points, members, strict=True):
        axes.annotate(str(member.sum()), point, (4, -11), textcoords="offset points", size=8)
    figure.savefig(path, dpi=130)


def confusion(report: Report, path: Path) -> None:
    labels = list(report.confusion)
    given = {answer for row in report.confusion.values() for answer in row}
    answers = [label for label in labels if label in given] + sorted(given - set(labels))
    counts = np.array([[report.confusion[label].get(a, 0) for a in answers] for label in labels])
    shares = counts / counts.sum(axis=1, keepdims=True)
    figure = Figure((2.5 + 0.8 * len(answers), 2 + 0.6 * len(labels)), layout="constrained")
    axes = figure.add_subplot(title="Confusion", xlabel="Answer", ylabel="Label")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(answers)), answers, rotation=35, ha="right", parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    figure.savefig(path, dpi=130)


def sheet(pictures: Sequence[tuple[Image, str]], path: Path) -> None:
    """Captioned slices, six to a row."""
    rows = max(1, -(-len(pictures) // 6))
    figure = Figure((15, 2.9 * rows), layout="constrained")
    figure.suptitle("The worst mistakes" if pictures else "No mistakes")
    for place, (picture, caption) in enumerate(pictures, start=1):
        axes = figure.add_subplot(rows, 6, place)
        axes.imshow(picture)
        axes.set_title(caption, size=8, parse_math=False)
        axes.set_axis_off()
    figure.savefig(path, dpi=100)
