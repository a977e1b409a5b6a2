"""Groups a series' thin slices into slabs."""

from statistics import median

from app.imaging.model import Series

_MOST_SLICES = 6  # a slab's slices are in memory together


def slabs(series: Series, thickness_mm: float) -> list[range]:
    """Runs of neighbouring slices that cover the series. A thick or unplaced slice is alone."""
    steps = series.steps_mm()
    if not steps:
        return [range(index, index + 1) for index in range(len(series.slices))]
    starts, slice_mm = [0], median(steps)
    slab_mm = slice_mm
    for index, step_mm in enumerate(steps, 1):
        slab_mm += step_mm
        if slab_mm >= thickness_mm or index - starts[-1] == _MOST_SLICES:
            starts.append(index)
            slab_mm = slice_mm
    return list(map(range, starts, [*starts[1:], len(series.slices)]))
