import numpy as np
import pytest

from app.errors import NotBrainMR
from app.inference import catalog
from app.inference.model import Model
from tests import dicoms
from tests.toys import detector_graph, head, write_model


def stack(tumor_at=(), count=24, **options):
    slices = [head(index in tumor_at, seed=index) for index in range(count)]
    return dicoms.series(slices, **options)


def variant(folder, graph=None, **fields):
    folder = write_model(folder, "variant", graph, **fields)
    return Model.load(folder, catalog.read_manifest(folder))


def verdict(result):
    return result.finding, result.label, result.reason


def test_a_whole_clean_series_is_negative(classify):
    result = classify(stack())
    assert verdict(result) == ("negative", "no_tumor", None)
    assert result.series[0].judged_as == "series"
    assert sum(result.probabilities.values()) == pytest.approx(1)


def test_a_tumour_far_from_the_middle_is_found(classify):
    result = classify(stack(tumor_at=(21, 22))[::-1])
    series = result.series[0]
    assert verdict(result) == ("positive", "meningioma", None)
    assert series.key_slice in (21, 22)
    assert [i for i, one in enumerate(series.slices) if one.tumor_probability > 0.5] == [21, 22]
    assert sum(result.probabilities.values()) == pytest.approx(1)


def test_a_confident_finding_that_does_not_persist_is_inconclusive(classify):
    result = classify(stack(tumor_at=(7,)))
    assert verdict(result) == ("inconclusive", "inconclusive", "not_persistent")
    assert result.series[0].key_slice == 7


def test_a_lone_thin_slice_has_its_own_bar(classify, toys, tmp_path):
    thresholds = toys.get().manifest.thresholds.model_dump()
    thresholds["exam"]["lone_thin_slice_from"] = 1
    model = variant(tmp_path, thresholds=thresholds)
    assert classify(stack((7,)), model).reason == "not_persistent"
    assert classify(stack((7,), count=52, step_mm=2), model).finding == "negative"


def test_findings_in_different_places_are_not_one_lesion(classify):
    slices = [head(seed=index) for index in range(24)]
    slices[7:9] = head(True, at=(0.4, -0.3)), head(True, at=(-0.4, 0.4))
    assert classify(dicoms.series(slices)).reason == "not_persistent"


@pytest.mark.parametrize(
    ("step_mm", "thickness", "finding"),
    [(1, 3, "inconclusive"), (1, 6, "positive"), (7, 2, "positive")],
)
def test_persistence_is_measured_in_millimetres(classify, step_mm, thickness, finding):
    assert classify(stack(range(4, 4 + thickness), 16, step_mm=step_mm)).finding == finding


@pytest.mark.parametrize(
    "positions_mm",
    [
        pytest.param([5 * n + 5 * (n > 12) for n in range(24)], id="gap"),
        pytest.param([12 * n for n in range(24)], id="far-apart"),
        pytest.param([4 * n for n in range(24)], id="short"),
    ],
)
def test_an_incomplete_series_shows_a_tumour_but_clears_nobody(classify, positions_mm):
    clean = classify(stack(positions_mm=positions_mm))
    assert verdict(clean) == ("inconclusive", "inconclusive", "incomplete_series")
    assert classify(stack((3, 4, 5), positions_mm=positions_mm)).finding == "positive"


@pytest.mark.parametrize("kept", [150, -3000], ids=["header-cut", "pixels-cut"])
def test_one_unreadable_file_clears_nobody(classify, kept):
    def with_last_file_cut(datasets):
        return classify([*datasets[:-1], dicoms.encode(datasets[-1])[:kept]])

    result = with_last_file_cut(stack())
    assert result.reason == "incomplete_series"
    assert [entry.code for entry in result.skipped] == ["unreadable"]
    assert with_last_file_cut(stack((3, 4))).finding == "positive"


def test_a_lone_image_is_judged_as_an_image(classify):
    result = classify([dicoms.dataset(head())])
    assert (result.finding, result.series[0].judged_as) == ("negative", "image")


def test_a_child_is_never_cleared(classify):
    child = {"PatientBirthDate": "20150101", "PatientAge": "009Y"}
    assert classify(stack(**child)).reason == "outside_intended_use"
    assert classify(stack((3, 4), **child)).finding == "positive"


@pytest.mark.parametrize(
    ("description", "label"),
    [("T1 post contrast", "meningioma"), ("FLAIR", "tumor"), ("", "meningioma")],
)
def test_a_type_is_named_only_on_sequences_where_it_was_measured(classify, description, label):
    assert classify(stack((3, 4), SeriesDescription=description)).label == label


def test_an_unsure_type_is_not_named(classify, toys, tmp_path):
    thresholds = toys.get().manifest.thresholds
    model = variant(tmp_path, detector_graph((0.5, 0.4, 0.1)), thresholds=thresholds)
    assert verdict(classify(stack((3, 4)), model)) == ("positive", "tumor", None)


def test_a_score_between_the_thresholds_is_inconclusive(classify, tmp_path):
    model = variant(tmp_path, thresholds={"image": {"negative_below": 0, "positive_from": 0.9}})
    result = classify([dicoms.dataset(head())], model)
    assert verdict(result) == ("inconclusive", "inconclusive", "uncertain")


def test_the_most_urgent_series_decides_the_exam(classify):
    clean, lone, tumor = stack(), stack((7,), step_mm=6), stack((3, 4), step_mm=7)
    assert classify([*clean, *lone]).reason == "not_persistent"
    result = classify([*clean, *lone, *tumor])
    assert result.finding == "positive"
    assert result.series[result.key_series].uid == tumor[0].SeriesInstanceUID


def test_a_series_of_another_organ_is_skipped_and_listed(classify):
    rng = np.random.default_rng(0)
    spine = dicoms.series(list(rng.integers(0, 255, (12, 128, 128))), plane="sagittal")
    result = classify([*stack(), *spine])
    assert result.finding == "negative"
    assert [(s.code, s.series_uid, s.files) for s in result.skipped] == [
        ("not_brain_mr", spine[0].SeriesInstanceUID, 12)
    ]
    with pytest.raises(NotBrainMR):
        classify(spine)


def test_air_at_the_ends_of_a_series_gives_no_finding(classify):
    # Scaled on its own, this faint blotch would be the toy's tumour.
    air = np.random.default_rng(0).poisson(0.2, (128, 128))
    air[30:100, 30:100] = 3
    assert classify([dicoms.dataset(air)]).finding == "positive"
    result = classify(dicoms.series([air] * 3 + [head(seed=n) for n in range(22)] + [air] * 3))
    assert result.finding == "negative"
    assert len(result.series[0].slices) == 28


def test_a_model_with_no_tumour_free_class_has_no_finding(classify, tmp_path):
    model = variant(tmp_path, classes=("a", "b", "c", "d"), tumor_free_class=None)
    result = classify([dicoms.dataset(head(True))], model)
    assert (result.finding, result.label, result.tumor_probability) == (None, "b", None)


def test_a_two_class_model_answers_with_its_top_class(classify, tmp_path):
    model = variant(tmp_path, detector_graph((1,)), classes=("tumor", "no_tumor"))
    assert verdict(classify([dicoms.dataset(head(True))], model)) == ("positive", "tumor", None)
    assert verdict(classify([dicoms.dataset(head())], model)) == ("negative", "no_tumor", None)
