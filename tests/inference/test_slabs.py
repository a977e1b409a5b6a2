"""Thin slices share a run of the network until something shows."""

import numpy as np
import pytest

from app.inference import catalog
from app.inference.model import Model
from tests import dicoms
from tests.toys import head, write_model


@pytest.fixture
def model(toys, tmp_path):
    """The toy locus with slabs of four 1 mm slices. `runs` lists what its network was given."""
    thresholds = toys.get().manifest.thresholds.model_dump()
    thresholds["slab"] = {"thickness_mm": 4.5, "split_from": 0.1}
    folder = write_model(tmp_path, "slabs", thresholds=thresholds)
    model = Model.load(folder, catalog.read_manifest(folder))
    run, model.runs = model.session.run, []
    model.session.run = lambda image: model.runs.append(image) or run(image)
    return model


def stack(tumor_at=(), count=104, **options):
    slices = [head(index in tumor_at, size=64, seed=index) for index in range(count)]
    return dicoms.series(slices, **{"step_mm": 1} | options)


def scores(result):
    return np.array([one.tumor_probability for one in result.series[0].slices])


def test_a_clean_thin_series_costs_a_run_for_each_slab(classify, model):
    result = classify(stack(), model)
    assert result.finding == "negative"
    assert len(scores(result)) == 104
    assert len(model.runs) == 104 // 4 + 1


@pytest.mark.parametrize("first", [0, 8, 9, 10, 11, 30, 98])
def test_the_shortest_lesion_is_found_whole_wherever_the_slabs_fall(classify, model, first):
    lesion = range(first, first + 6)
    result = classify(stack(lesion), model)
    assert result.finding == "positive"
    assert np.flatnonzero(scores(result) > 0.5).tolist() == list(lesion)


def test_thick_slices_are_each_scored(classify, model):
    series = stack((3, 4), count=24, step_mm=5)
    np.testing.assert_array_equal(scores(classify(series, model)), scores(classify(series)))
    assert len(model.runs) == 24


def test_slices_across_a_gap_share_no_slab(classify, model):
    classify(stack(count=6, positions_mm=[0, 1, 2, 40, 80, 81]), model)
    assert len(model.runs) == 4  # one early slice, the rest of its slab, and two more slabs


def test_slices_of_different_sizes_are_each_scored(classify, model):
    slices = [head(size=64 + 2 * index) for index in range(8)]
    classify(dicoms.series(slices, step_mm=1), model)
    assert len(model.runs) == 8
