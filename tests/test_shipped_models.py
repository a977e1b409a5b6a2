"""The bundled models, on real scans that none of them was trained on."""

import csv
import io

import numpy as np
import onnx
import pytest
import skimage.data
from PIL import Image, ImageDraw

from app import pipeline
from app.errors import NotBrainMR, Refusal
from app.imaging.files import File, Limits, files_under
from app.imaging.read import read_exam
from app.inference import catalog
from app.inference.workers import Workers
from app.settings import Settings
from tests import dicoms
from training.noise import rician

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def classify():
    loaded, workers = catalog.load(Settings(models_dir=None)), Workers()

    def run(files, model=None):
        with read_exam(files, Limits()) as exam:
            return pipeline.classify(exam, loaded.get(model), loaded.screen, workers).result

    return run


def val_rows(data, table, **wanted):
    rows = csv.DictReader((data / table).read_text().splitlines())
    return [row for row in rows if row.items() >= (wanted | {"split": "val"}).items()]


def png(picture):
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    picture.save(stream := io.BytesIO(), "PNG")
    return [File.from_bytes(stream.getvalue())]


def test_the_models_are_small_and_locus_is_the_default():
    sizes = {path.parent.name: path.stat().st_size for path in catalog.BUNDLED.glob("*/*.onnx")}
    assert sizes.keys() == {"locus", "mcnn2", "screen"}
    assert sizes["locus"] + sizes["screen"] <= 30e6
    assert sum(sizes.values()) <= 40e6
    loaded = catalog.load(Settings(models_dir=None))
    assert loaded.default == "locus"
    assert "fails on outside scans" in loaded.get("mcnn2").manifest.caution


@pytest.mark.parametrize("name", ["locus", "screen"])
def test_int8_weights_cannot_saturate_a_cpu_without_vnni(name):
    """Such a CPU adds two products of a weight and an 8-bit activation in 16 bits."""
    tensors = onnx.load(catalog.BUNDLED / name / "model.onnx").graph.initializer
    weights = [onnx.numpy_helper.to_array(t) for t in tensors if t.data_type == t.INT8]
    assert 0 < 2 * 255 * max(np.abs(values.astype(int)).max() for values in weights) < 2**15


@pytest.mark.parametrize("model", ["locus", "mcnn2"])
def test_one_slice_encoded_in_fifteen_ways_gets_one_answer(classify, data, model):
    paths = sorted((data / "dicom/one_slice_many_ways").iterdir())
    results = [classify(files_under(path), model) for path in paths]
    assert len(results) == 15
    assert len({result.label for result in results}) == 1
    assert np.ptp([list(r.probabilities.values()) for r in results], axis=0).max() <= 0.02


def test_the_healthy_series_are_cleared(classify, data):
    exams = sorted((data / "dicom/healthy").iterdir())
    assert [classify(files_under(exam)).label for exam in exams] == ["no_tumor"] * 3


def test_a_tumour_series_is_found_on_an_outlined_slice(classify, data):
    row = val_rows(data, "stacks.csv", label="glioma", sequence="flair")[0]
    series = dicoms.stack(data, row)
    result = classify(dicoms.files(series))
    assert (result.finding, result.label) == ("positive", "tumor")
    key = sorted(data.glob(row["files"]), key=lambda path: (len(path.name), path))[
        result.series[0].key_slice
    ]
    assert val_rows(data, "slices.csv", path=str(key.relative_to(data)))[0]["mask"]


@pytest.mark.parametrize("label", ["glioma", "meningioma", "pituitary"])
@pytest.mark.parametrize("paper", [0, 255], ids=["black", "white"])
def test_a_screenshot_gets_the_label_of_the_bare_slice(classify, data, label, paper):
    bare = Image.open(
        data / val_rows(data, "slices.csv", source="figshare", label=label)[0]["path"]
    )
    page = Image.new("L", (1280, 720), paper)
    page.paste(bare, (500, 120))
    ImageDraw.Draw(page).text((40, 660), "Figure 2. T1 with contrast", 255 - paper, font_size=28)
    assert classify(png(page)).label == classify(png(bare)).label != "no_tumor"


def test_scanner_files_that_show_no_brain_are_refused(classify, data):
    paths = sorted((data / "dicom/not_brain_mr").iterdir())
    codes = {}
    for path in paths:
        with pytest.raises(Refusal) as refusal:
            classify(files_under(path))
        codes[path.name] = refusal.value.code
    assert codes == {path.name: "not_brain_mr" for path in paths}


@pytest.mark.parametrize(
    "pixels",
    [
        pytest.param(np.zeros((256, 256)), id="black"),
        pytest.param(np.full((256, 256), 255), id="white"),
        pytest.param(RNG.integers(0, 255, (300, 300)), id="noise"),
        pytest.param(rician(np.zeros((512, 512), np.float32), 30, RNG), id="air"),
        *(
            pytest.param(getattr(skimage.data, name)(), id=name)
            for name in ("astronaut", "camera", "chelsea", "coffee", "coins", "moon", "page")
        ),
    ],
)
@pytest.mark.parametrize("model", ["locus", "mcnn2"])
def test_blanks_noise_and_photographs_are_refused(classify, pixels, model):
    with pytest.raises(NotBrainMR):
        classify(png(pixels.astype(np.uint8)), model)
