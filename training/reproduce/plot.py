"""Published accuracy against what the same model does on scans from other sources."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib import figure

from app.inference.manifest import Figure


class Point(NamedTuple):
    label: str
    published: float
    unseen: Figure
    lgg: Figure


def describe(points: Sequence[Point], locus: Figure | None) -> str:
    """What the picture shows. It carries this text, since its pixels vary with the fonts."""
    return repr((list(points), locus))


def draw(points: Sequence[Point], locus: Figure | None, path: Path) -> None:
    canvas = figure.Figure((11, 4.8), layout="constrained")
    everywhere, within = canvas.subplots(1, 2, sharey=True)
    everywhere.set(title="Four unseen sources", ylabel="AUC, tumour or not", ylim=(0.2, 1))
    within.set(title="Within lgg")
    for place, point in enumerate(points):
        for axes, auc in ((everywhere, point.unseen), (within, point.lgg)):
            axes.errorbar(
                point.published,
                auc.value,
                [[max(auc.value - auc.low, 0)], [max(auc.high - auc.value, 0)]],
                fmt="os^Dv"[place // 10 % 5],
                color=f"C{place}",
                elinewidth=0.7,
                label=point.label if axes is within else None,
            )
    for axes in (everywhere, within):
        axes.set_xlabel("Published accuracy (%)")
        axes.axhline(0.5, linestyle=":", color="grey", label="chance" if axes is within else None)
    if locus:
        within.axhline(locus.value, color="black", label="locus, lgg left out")
    canvas.legend(loc="outside right upper", fontsize=8)
    canvas.savefig(path, dpi=100, metadata={"Description": describe(points, locus)})
