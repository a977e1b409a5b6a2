import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import typer
from PIL import Image
from torch import nn
from torchvision import models
from typer.testing import CliRunner

from app.errors import ModelError
from training.architectures.registry import REGISTRY, find
from training.errors import DataError
from training.prepare import DataChoice, prepare
from training.reproduce import __main__ as command
from training.reproduce import corpora, page, plot, programme, summary
from training.reproduce.programme import EXPERIMENTS, ROWS
from training.reproduce.results import Results, Trial
from training.reproduce.trial import Job
from training.run import Run, learn
from training.samples import Sample
from training.staged import Staged

DOCS = Path(__file__).parents[2] / "docs"


def reproduce(*arguments):
    app = typer.Typer()
    app.command()(command.main)
    done = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def experiment(key):
    return next(row.experiment for row in ROWS if row.key == key)


def trial(answers, **fields):
    """Every true class is 0."""
    defaults = {
        **dict.fromkeys(("initial_weights", "commit", "unseen_auc", "lgg_auc")),
        **dict.fromkeys(("fold", "cpu_s", "wall_s", "train_images"), 0),
        "protocol": "random",
        "recipe": find("mcnn2").recipe,
        "device": "a test",
        "resumed": False,
        "train_accuracy": 1,
        "classes": ("glioma", "no_tumor"),
        "truth": "0" * len(answers),
        "twinned": "0" * len(answers),
        "groups": " ".join(map(str, range(len(answers)))),
    }
    return Trial(answers=answers, **defaults | fields)


@pytest.fixture(scope="module")
def drawn_data(tmp_path_factory, person):
    """The papers' sets in small. In SARTAJ, everyone is there twice."""
    root, seeds = tmp_path_factory.mktemp("papers"), iter(range(1000))

    def draw(folder, tumor, count, copies=1):
        (root / folder).mkdir(parents=True, exist_ok=True)
        for _ in range(count):
            seed = next(seeds)
            for copy in range(copies):
                picture = Image.fromarray(person(seed, tumor)).resize((96 + copy,) * 2)
                picture.save(root / folder / f"{seed}-{copy}.png")
                yield f"{folder}/{seed}-{copy}.png"

    lines = ["path,source,label,split"]
    for label, tumor in (("glioma", True), ("no_tumor", False)):
        list(draw(f"sartaj/Training/{label}", tumor, 10, copies=2))
        for name in ("br35h", "navoneel"):
            list(draw(f"{name}/{'yes' if tumor else 'no'}", tumor, 3))
        lines += [f"{path},lgg,{label},test" for path in draw("lgg", tumor, 3)]
    (root / "slices.csv").write_text("\n".join(lines))
    return root


@pytest.fixture
def results(drawn_data, tmp_path, monkeypatch):
    """Runs the test in a folder that holds `data`."""
    (tmp_path / "data").symlink_to(drawn_data)
    monkeypatch.chdir(tmp_path)
    corpora.load.cache_clear()
    return Results(tmp_path / "docs" / page.FOLDER)


def test_the_page_and_its_plot_are_current():
    results, advice = Results(DOCS / page.FOLDER), "Run `python -m training.reproduce --page`."
    assert (DOCS / page.NAME).read_text(encoding="utf-8") == page.text(results), advice
    with Image.open(results.folder / page.PLOT) as picture:
        shown = picture.text["Description"]
    assert shown == plot.describe(page.points(results), page.left_out_auc()), advice
    assert {path.stem for path in results.folder.glob("*.json")} <= {"costs"} | {
        row.key for row in ROWS
    }


def test_the_programme_covers_every_papers_architectures():
    published = {(row.experiment.paper.key, row.model) for row in ROWS if row.published}
    assert published == {(each.paper, each.name) for each in REGISTRY if each.paper}
    assert len({row.key for row in ROWS}) == len(ROWS)
    conditions = {
        (each.architecture().preprocessing.denoise, each.noise)
        for each in EXPERIMENTS
        if each.model == "mcnn1"
    }
    assert conditions == {(False, 0), (True, 0), (False, 0.05), (True, 0.05)}


def test_the_pages_commands_run(results):
    lines = re.search(r"```sh\n(.*?)```", page.text(results), re.DOTALL)[1].splitlines()
    outputs = [reproduce(*shlex.split(line)[3:]) for line in lines]

    assert "dpcnn.thumbnails.groups.0" in outputs[0].split()
    assert "dpcnn.thumbnails" not in reproduce("--list")
    apart, mixed = results.trials("dpcnn.thumbnails")
    assert set(apart.twinned) == {"0"}
    assert summary.twinned([mixed]).any() and mixed.correct[summary.twinned([mixed])].all()
    assert results.costs()["dpcnn.thumbnails"].parameters == (32 + 1) * 32 * 32
    written = Path("docs/papers.md").read_text(encoding="utf-8")
    assert "| `dpcnn-svm` | 97.7 | not run | not run | not run |" in written


def test_one_training_fills_its_heads_rows_and_is_not_repeated(results, monkeypatch):
    short = replace(experiment("dpcnn.dpcnn"), short_epochs=1)
    monkeypatch.setattr(command, "EXPERIMENTS", [short])
    reproduce("--only", "*.random.0")

    for model in ("dpcnn", "dpcnn-svm", "dpcnn-knn"):
        (found,) = results.trials(f"dpcnn.{model}")
        assert (found.recipe.epochs, found.train_images, len(found.answers)) == (1, 32, 8)
    assert found.train_accuracy == 1 and found.unseen_auc and not found.resumed
    assert "1 of 20 epochs" in Path("docs/papers.md").read_text(encoding="utf-8")
    assert not list(Path("runs").rglob("*.pt"))

    monkeypatch.setattr(Job, "run", lambda *_: pytest.fail("it ran again"))
    reproduce("--only", "*.random.0")
    assert reproduce("--list").split() == ["dpcnn.dpcnn.groups.0"]
    assert "dpcnn.dpcnn.random.0" in reproduce("--list", "--full")


def test_random_weights_are_used_only_on_request_and_labelled(results, monkeypatch):
    def offline(*_, **__):
        raise OSError

    monkeypatch.setattr(models.WeightsEnum, "get_state_dict", offline)
    short = replace(experiment("dpcnn.googlenet"), short_epochs=1)
    monkeypatch.setattr(command, "EXPERIMENTS", [short])
    with pytest.raises(ModelError, match="--from-scratch"):
        reproduce("--only", "*.random.0")
    assert not results.trials("dpcnn.googlenet")

    reproduce("--only", "*.random.0", "--from-scratch")
    assert results.trials("dpcnn.googlenet")[0].initial_weights is None
    assert re.search(r"\| `googlenet` \| 93\.9 .*\*\*from scratch\*\*", page.text(results))
    assert "random" not in reproduce("--list", "--from-scratch")
    assert "random" in reproduce("--list")


def test_full_runs_every_fold(results):
    reproduce("--full", "--only", "mcnn.thumbnails.random.*")
    tested = [len(each.answers) for each in results.trials("mcnn.thumbnails")]
    assert tested == [4] * 10
    assert len(reproduce("--list", "--full", "--only", "mcnn.mcnn2.raw.*").split()) == 20


def test_bad_arguments_name_their_cause(results):
    with pytest.raises(DataError, match="lacks sartaj, br35h"):
        reproduce("--data", "nowhere")
    with pytest.raises(DataError, match="No job matches lenet"):
        reproduce("--only", "lenet")


@pytest.mark.parametrize("by", ["random", "groups"])
def test_ten_folds_test_each_image_once(by):
    samples = [Sample(None, "ab"[row % 2], group=str(row % 120)) for row in range(205)]
    folds = [corpora.split(samples, experiment("mcnn.mcnn2.raw"), by, fold) for fold in range(10)]
    tested = np.array([[sample.split == "test" for sample in fold] for fold in folds])
    assert (tested.sum(axis=0) == 1).all()
    assert np.ptp(tested.sum(axis=1)) <= 6
    assert (tested[:, :85] == tested[:, 120:]).all() == (by == "groups")


@pytest.mark.parametrize("by", ["random", "groups"])
def test_the_first_fold_is_the_training_commands_split(by, drawn_data, tmp_path):
    thumbnails = experiment("mcnn.thumbnails")
    architecture = thumbnails.architecture()
    theirs = prepare(DataChoice(drawn_data / "sartaj", by), architecture, 0, tmp_path)[0]
    data = corpora.load(drawn_data, "sartaj", architecture.preprocessing, 0, tmp_path)
    assert corpora.split(data.samples, thumbnails, by, 0) == theirs.samples


def test_br35h_draws_the_papers_share_and_can_avoid_the_test_sets_twins():
    pool = [Sample(None, ("tumor", "no_tumor")[n % 2], "", str(n), "train") for n in range(800)]
    test = [replace(sample, split="test") for sample in pool[:200]]
    for by in ("random", "groups"):
        drawn = corpora.split(pool + test, experiment("br35h_cnn.br35h-cnn"), by, 0)
        train = [sample for sample in drawn if sample.split == "train"]
        assert sum(sample.label == "tumor" for sample in train) == len(train) / 2 == 230
        assert drawn[800:] == test
        assert all(int(sample.group) >= 200 for sample in train) == (by == "groups")


def test_a_frozen_stage_runs_once_and_does_not_learn(drawn_data, tmp_path):
    seen, built = [], []

    def build(classes, pretrained):
        features = nn.Sequential(nn.Conv2d(1, 2, 8, 8), nn.BatchNorm2d(2), nn.Flatten())
        features.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
        network = Staged(features, nn.Linear(32, classes))
        built.append({name: value.clone() for name, value in network.state_dict().items()})
        return network

    architecture = replace(find("ddirnet"), build=build, preprocessing=programme.THUMBNAIL)
    choice = DataChoice(drawn_data / "sartaj")
    data = prepare(choice, architecture, 0, tmp_path / ".cache")[0]
    for name in ("first", "second"):
        state = learn(Run(architecture, choice, tmp_path, name), data)[0].state_dict()

    assert sum(seen) == len(data)
    changed = {name for name in state if not torch.equal(state[name], built[-1][name])}
    assert changed == {"dense.weight", "dense.bias"}
    (stored,) = tmp_path.rglob("features-*")
    assert stored.stat().st_mode & 0o077 == 0


def test_blur_is_opencvs(drawn_data, tmp_path):
    cv2 = pytest.importorskip("cv2")
    data = corpora.load(drawn_data, "br35h", programme.THUMBNAIL, 0, tmp_path)
    kernel = cv2.getGaussianKernel(11, 0)
    expected = cv2.sepFilter2D(data.image(0), -1, kernel, kernel, borderType=cv2.BORDER_REFLECT)
    np.testing.assert_allclose(corpora.blurred(data, 11).image(0), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("denoised", "said"),
    [
        ("0" * 100, "FSNLM helps on the images as they are: .* by \\+20.0 points"),
        ("0" * 82 + "1" * 18, "FSNLM makes no measurable difference: .* by \\+2.0 points"),
        ("0" * 60 + "1" * 40, "FSNLM harms on the images as they are"),
    ],
)
def test_the_fsnlm_sentence_follows_the_paired_answers(denoised, said, tmp_path):
    results = Results(tmp_path)
    results.add("mcnn.mcnn2.raw", trial("0" * 80 + "1" * 20))
    results.add("mcnn.mcnn2.denoised", trial(denoised))
    assert re.search(said, page.text(results))


def test_trainings_of_different_lengths_are_not_paired():
    longer = find("mcnn2").recipe.model_copy(update={"epochs": 99})
    assert summary.gain([trial("01")], [trial("00", recipe=longer)]) is None


def test_a_shortfall_is_listed_with_what_was_measured(tmp_path):
    results = Results(tmp_path)
    answers = "0" * 160 + "1" * 40
    results.add("dpcnn.dpcnn", trial(answers, train_accuracy=0.82, twinned="1" * 150 + "0" * 50))
    results.add("dpcnn.dpcnn-svm", trial("0" * 97 + "1" * 3))
    text = page.text(results)
    assert "| `dpcnn.dpcnn` | 15.5 | It scores only 82.0 on its training images" in text
    assert "100.0 on the 150 test images with a patient or twin in training, and 20.0 on" in text
    assert "`dpcnn.dpcnn-svm`" not in text
    assert re.search(r"\| `dpcnn` \| 95\.5 \| 80\.0 \(.*\) \| 20\.0 \(.*\) †50 \|", text)
