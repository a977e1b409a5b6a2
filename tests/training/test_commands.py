import importlib
import json
import re
import shutil
from pathlib import Path

import pytest
import torch
import typer
from PIL import Image
from typer.testing import CliRunner

from app.cli import cli
from app.inference import catalog
from app.settings import Settings
from tests import dicoms
from tests.toys import head
from training import evaluate, train, weights
from training.errors import DataError

DOCS = Path(__file__).parents[2] / "docs"


def run(module, *arguments):
    app = typer.Typer()
    app.command()(module.main)
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def follow(heading):
    """Runs the commands that docs/training.md gives under a heading. Returns what they print."""
    section = (DOCS / "training.md").read_text().partition(f"# {heading}\n")[2]
    printed = ""
    for line in re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].splitlines():
        first, second, third, *arguments = line.split()
        if first == "python":
            printed += run(importlib.import_module(third), *arguments)
        else:
            assert second == "brainslice"
            printed += CliRunner().invoke(cli, [third], env=dict([first.split("=")])).stdout
    return printed


@pytest.fixture
def toy_screen(toy_models, tmp_path, monkeypatch):
    """The models folder, with a screen that lets drawn heads in. Runs are written there."""
    shutil.copytree(toy_models / "screen", tmp_path / "runs/screen")
    monkeypatch.setenv("BRAINSLICE_MODELS_DIR", str(tmp_path / "runs"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "runs"


def test_the_manuals_first_commands_train_a_model_that_learns(folders, toy_screen):
    printed = follow("Training and evaluation")
    assert "ddirnet" in printed
    assert (toy_screen / "evaluation/mcnn2/roc.png").exists()
    report = json.loads((toy_screen / "evaluation/mcnn2/report.json").read_text())["all"]
    assert report["figures"]["auc"]["value"] > 0.9


def test_the_manuals_architecture_builds():
    example = re.search(r"```python\n(.*?)```", (DOCS / "architecture.md").read_text(), re.DOTALL)
    exec(example[1], names := {})
    network = names["ARCHITECTURES"][0].build(4, False)
    assert network.outputs(torch.rand(2, 1, 32, 32))["probabilities"].shape == (2, 4)


def test_own_classes_are_trained_served_and_auditable(folders, toy_screen):
    (folders / "glioma_tumor").rename(folders / "metastasis")
    (folders / "no_tumor").rename(folders / "control")
    with pytest.raises(DataError, match="--tumor-free"):
        run(train, "--model", "mcnn1", "--data", folders)
    run(train, "--model", "mcnn1", "--data", folders, "--tumor-free", "control", "--epochs", 2)

    manifest = catalog.load(Settings(), only="mcnn1").get().manifest
    assert (manifest.classes, manifest.tumor_free_class) == (("metastasis", "control"), "control")
    origin, report = manifest.provenance, manifest.reports["test"]
    assert (origin.seed, origin.recipe["epochs"]) == (0, 2)
    assert torch.__version__.startswith(origin.libraries["torch"])
    assert {name: split.images for name, split in origin.splits.items()} == {"test": 4, "train": 36}
    assert {"accuracy", "precision", "recall", "specificity", "f1"} <= report.figures.keys()
    assert sum(sum(row.values()) for row in report.confusion.values()) == 4
    for path in (toy_screen / "mcnn1").iterdir():
        for private in ("Doe_", folders.parent.name, str(Path(train.__file__).parent)):
            assert private.encode() not in path.read_bytes()


def test_whole_series_are_reported_in_the_manifest(folders, toy_screen):
    rows = ["files,label,split,mm_per_index"]
    for label in ("glioma", "no_tumor"):
        for index in range(4):  # they share their first slice, as blank ones often do
            pixels = head(label == "glioma" and index > 0, seed=index)
            Image.fromarray(pixels).save(folders.parent / f"{label}_{index}.png")
        rows.append(f"{label}_*.png,{label},test,5")
    (table := folders.parent / "series.csv").write_text("\n".join(rows))
    run(train, "--model", "mcnn1", "--data", folders, "--epochs", 1, "--exams", table)
    report = catalog.read_manifest(toy_screen / "mcnn1").reports["test_by_exam"]
    assert (report.count, list(report.confusion)) == (2, ["glioma", "no_tumor"])


def test_locus_is_fine_tuned_from_the_shipped_file(folders, toy_screen):
    for name in ("meningioma", "pituitary"):  # the same classes, so that every layer carries over
        (folders / name).mkdir()
        for path in sorted((folders / "glioma_tumor").iterdir())[:6]:
            path.rename(folders / name / path.name)
    follow("Fine-tune locus")

    shipped = catalog.read_manifest(catalog.BUNDLED / "locus")
    ours = catalog.load(Settings(), only="ours").get().manifest
    assert shipped.sha256 in ours.provenance.initial_weights
    before = weights.recover(catalog.BUNDLED / "locus/model.onnx")
    after = weights.recover(toy_screen / "ours/model.onnx")
    assert before.keys() >= dict(train.find("locus").build(4, False).named_parameters()).keys()
    # Evening out for int8 rescales some layers, so only their direction is compared.
    likeness = [
        torch.cosine_similarity(after[name].flatten(), values.flatten(), dim=0)
        for name, values in before.items()
        if name.endswith(".weight") and values.ndim == 2
    ]
    assert 0.95 < min(likeness) < 0.9999


def test_evaluate_reports_by_source_and_shows_the_mistakes(tmp_path, toy_models, monkeypatch):
    monkeypatch.setenv("BRAINSLICE_MODELS_DIR", str(toy_models))
    rows = ["path,label,source"]
    for n in range(20):
        # Site b labels two of its five tumours tumour-free, and two of the others tumours.
        tumor, site = n % 2, "a" if n < 10 else "b"
        Image.fromarray(head(tumor, seed=n)).save(tmp_path / f"{n}.png")
        rows.append(f"{n}.png,{'meningioma' if tumor != (n >= 16) else 'no_tumor'},{site}")
    (tmp_path / "scans.csv").write_text("\n".join(rows))
    run(evaluate, "--model", "locus", "--data", tmp_path / "scans.csv", "--out", tmp_path / "out")

    reports = json.loads((tmp_path / "out/report.json").read_text())
    for name, wrong in {"all": 0.2, "all/a": 0, "all/b": 0.4}.items():
        figures = {key: figure["value"] for key, figure in reports[name]["figures"].items()}
        assert figures["tumors_cleared"] == figures["false_alarms"] == wrong
        assert (figures["accuracy"], figures["decided"]) == (1 - wrong, 1)
    for name in ("roc", "reliability", "confusion", "mistakes"):
        assert len(Image.open(tmp_path / f"out/{name}.png").convert("L").getcolors()) > 2


def test_evaluate_reports_by_exam_when_it_is_given_exams(tmp_path, toy_models, monkeypatch):
    monkeypatch.setenv("BRAINSLICE_MODELS_DIR", str(toy_models))
    for n, label in enumerate(["meningioma", "meningioma", "no_tumor"]):
        slices = [head(n == 0 and index in (4, 5), seed=30 * n + index) for index in range(22)]
        series = dicoms.series(slices, PatientID=f"ID{n}", StudyInstanceUID=f"2.25.{n}")
        dicoms.write(series, tmp_path / "scans" / label)
    run(evaluate, "--model", "locus", "--data", tmp_path / "scans", "--out", tmp_path / "out")
    assert json.loads((tmp_path / "out/report.json").read_text())["all_by_exam"]["confusion"] == {
        "meningioma": {"meningioma": 1, "no_tumor": 1},
        "no_tumor": {"no_tumor": 1},
    }
