import hashlib
import json
import shutil

import onnxruntime
import pytest

from app.errors import ModelError, UnknownModel
from app.inference import catalog
from app.settings import Settings
from tests.toys import detector_graph, write_model


@pytest.fixture
def folder(toy_models, tmp_path):
    return shutil.copytree(toy_models, tmp_path / "models")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_users_models_win_on_a_shared_name(toys):
    assert (toys.default, toys.get().manifest.version) == ("locus", "0.0.1")
    assert toys.get().session.provider == "CPUExecutionProvider"
    with pytest.raises(UnknownModel, match="locus, mcnn2"):
        toys.get("screen")


def test_settings_choose_the_models_and_the_default(folder):
    write_model(folder, "mine")
    loaded = catalog.load(Settings(models_dir=folder, models="mine, mcnn2", default_model="mcnn2"))
    assert (list(loaded.models), loaded.default) == (["mine", "mcnn2"], "mcnn2")
    with pytest.raises(ModelError, match="No model named typo"):
        catalog.load(Settings(models_dir=folder, models="typo"))


@pytest.mark.parametrize("name", ["locus", "screen"])
def test_a_changed_graph_is_not_served(folder, name):
    with (folder / name / "model.onnx").open("ab") as graph:
        graph.write(b"\0")
    with pytest.raises(ModelError, match="does not match the hash"):
        catalog.load(Settings(models_dir=folder))


def test_a_graph_that_answers_differently_is_not_served(folder):
    (folder / "locus/model.onnx").write_bytes(graph := detector_graph((0.5, 0.25, 0.25)))
    edit(folder / "locus/manifest.json", files={"model.onnx": hashlib.sha256(graph).hexdigest()})
    with pytest.raises(ModelError, match="known-answer"):
        catalog.load(Settings(models_dir=folder))


@pytest.mark.parametrize(
    "change",
    [
        {"tresholds": None},
        {"tumor_free_class": "healthy"},
        {"thresholds": {"image": {"negative_below": 0.9, "positive_from": 0.1}}},
        {"format_version": 2},
    ],
)
def test_a_manifest_that_makes_no_sense_is_named(folder, change):
    edit(folder / "locus/manifest.json", **change)
    with pytest.raises(ModelError, match=r"manifest\.json is not a usable manifest"):
        catalog.load(Settings(models_dir=folder))


def test_two_folders_of_one_name_are_refused(folder):
    shutil.copytree(folder / "locus", folder / "locus-old")
    with pytest.raises(ModelError, match="both hold a model named locus"):
        catalog.load(Settings(models_dir=folder))


@pytest.mark.skipif(onnxruntime.get_device() == "GPU", reason="CUDA may be usable here")
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("offered", [[], ["CUDAExecutionProvider"]], ids=["absent", "broken"])
def test_cuda_that_is_asked_for_and_unusable_stops_the_start(folder, monkeypatch, offered):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: offered)
    with pytest.raises(ModelError, match="BRAINSLICE_DEVICE is cuda, but"):
        catalog.load(Settings(models_dir=folder, device="cuda"))
