"""Every architecture builds, learns, exports, and is served with the answers that torch gives."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from timm.models.inception_resnet_v2 import InceptionResnetV2
from torch import nn
from torchvision import models

from app import pipeline
from app.errors import ModelError
from app.imaging.model import Exam, Series, Slice
from app.imaging.preprocess import preprocess
from app.inference import catalog
from app.inference.model import Model
from app.inference.workers import Workers
from app.settings import Settings
from tests import toys
from training import download, train
from training.architectures import heads, standard
from training.architectures.registry import NAMES, REGISTRY, find
from training.dataset import Dataset
from training.errors import DataError
from training.export import export
from training.initial import Initial, initial_network
from training.network import predict
from training.samples import Sample

CLASSES = {"br35h-cnn": ("tumor", "no_tumor"), "ddirnet": toys.CLASSES[:3]}
SMALL_PX = 80
PLACES = [(0.3, -0.2), (-0.4, 0.3), (0, 0.5), None]


def slice_of(target, seed):
    place = PLACES[target] and tuple(np.add(PLACES[target], 0.03 * seed))
    return toys.head(bool(place), at=place, seed=seed).astype(np.float32)


def drawn(classes, how, seeds):
    kinds = [(toys.CLASSES.index(c) if c in toys.CLASSES else 0, c) for c in classes]
    images = [preprocess(slice_of(kind, seed), how) for seed in seeds for kind, _ in kinds]
    samples = [Sample(None, label) for _ in seeds for _, label in kinds]
    images = np.array(images, np.float16)
    free = "no_tumor" if "no_tumor" in classes else None
    return Dataset(samples, classes, free, images, images > 2, np.arange(len(images)))


def small(architecture):
    """At 80 px, where the network is built for whatever size it is given."""
    build = architecture.build
    if getattr(build, "keywords", {}).get("size_px", 0) <= SMALL_PX:
        return architecture
    return replace(
        architecture,
        build=lambda *arguments: build(*arguments, size_px=SMALL_PX),
        preprocessing=architecture.preprocessing.model_copy(update={"size_px": SMALL_PX}),
    )


def drop_repeats(network):
    """Export takes time for each layer, so keep one of each run of blocks of the same shape."""

    def shapes(block):
        return type(block), [p.shape for p in block.parameters()]

    for module in list(network.modules()):
        if isinstance(module, nn.Sequential):
            for place in range(len(module) - 1, 0, -1):
                is_block = any(module[place].children())
                if is_block and shapes(module[place]) == shapes(module[place - 1]):
                    del module[place]
    return network


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_exports_and_is_served(name, toy_models, tmp_path):
    architecture = small(find(name))
    how, classes = architecture.preprocessing, CLASSES.get(name, toys.CLASSES)
    known, held_out = drawn(classes, how, range(2)), drawn(classes, how, [2])
    torch.manual_seed(0)
    network = architecture.build(len(classes), False)
    if not architecture.localises:  # locus reads its blocks by number
        drop_repeats(network)

    rng = np.random.default_rng(0)
    examples = [network.example(known, i, architecture.recipe, rng) for i in range(len(classes))]
    for module in network.train().modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0  # so that one batch gives it usable statistics
    network.loss(torch.utils.data.default_collate(examples), architecture.recipe).backward()
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.requires_grad)
    network.finish(known, held_out)

    expected = predict(network, held_out)["probabilities"]
    folder = toys.write_model(
        tmp_path,
        name,
        export(network, held_out).graph,
        preprocessing=how,
        classes=classes,
        tumor_free_class=known.tumor_free,
    )
    model = Model.load(folder, catalog.read_manifest(folder))
    served = np.array([model.session.run(held_out.image(i))[0] for i in range(len(held_out))])
    error = np.abs(served - expected).max()
    assert error < 1e-3
    # Untrained networks answer much alike, so the error must also be small beside that spread.
    assert error < 0.1 * np.ptp(expected, axis=0).max()

    exam = Exam((Series((Slice(lambda: slice_of(0, 2)),)),))
    screen = catalog.load_screen(Settings(models_dir=toy_models))
    result = pipeline.classify(exam, model, screen, Workers(1)).result
    assert list(result.probabilities) == list(classes)
    assert list(result.probabilities.values()) == pytest.approx(expected[0], abs=0.02)
    assert (result.finding is None) == (known.tumor_free is None)


@pytest.mark.parametrize(
    "architecture",
    [each for each in REGISTRY if each is not find(each.name)],
    ids=lambda each: f"{each.name}-{each.paper}",
)
def test_another_papers_version_takes_that_papers_input(architecture):
    size_px = architecture.preprocessing.size_px
    with torch.device("meta"):
        network = architecture.build(3, False).eval()
        assert network(torch.zeros(2, 1, size_px, size_px)).shape == (2, 3)
    assert find(architecture.name, architecture.paper) is architecture


def test_ddirnet_has_the_published_layers():
    with torch.device("meta"):
        network = find("ddirnet").build(3, False)
    assert any(isinstance(module, InceptionResnetV2) for module in network.features.modules())
    widths = [layer.in_features for layer in network.dense if isinstance(layer, nn.Linear)]
    assert widths == [55_296, 2048, 2048, 1024]


def test_an_unknown_name_or_paper_lists_the_known_ones():
    with pytest.raises(DataError, match="Choose from: locus"):
        find("lenet")
    with pytest.raises(DataError, match="Its papers are: mcnn, dpcnn"):
        find("resnet18", "ddirnet")


def test_all_trains_what_it_can_and_lists_the_rest(tmp_path, monkeypatch):
    runs = []
    monkeypatch.setattr(download, "sartaj", lambda: tmp_path)
    monkeypatch.setattr(train, "train", runs.append)
    with pytest.raises(DataError, match=r"(?s)locus needs --data.*ddirnet needs --data") as error:
        train.main("all", out=tmp_path, from_scratch=True)
    by_name = {run.name: run for run in runs}
    assert all((name in by_name) != (f"{name} needs" in str(error.value)) for name in NAMES[2:])
    assert by_name["mcnn2"].data.path == tmp_path
    assert by_name["dpcnn"].data.path == tmp_path / "Training"
    assert by_name["alexnet"].architecture.recipe == standard.SCRATCH


def clouds(classes):
    rng = np.random.default_rng(0)
    targets = np.arange(160) % classes
    features = 50 + rng.normal(size=(160, 12)) + 0.7 * rng.normal(size=(classes, 12))[targets]
    return features[:120].astype(np.float32), targets[:120], features[120:].astype(np.float32)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_svm_is_scikit_learns(classes):
    features, targets, new = clouds(classes)
    head = heads.SVM(features, targets)
    theirs = OneVsRestClassifier(SVC(C=heads.SVM_COST, gamma=1 / features.var(axis=0).sum()))
    margins = theirs.fit(features, targets).decision_function(new)
    expected = np.stack([-margins, margins], axis=1) if classes == 2 else margins
    ours = head(torch.tensor(new)).detach().numpy() / head.slope
    np.testing.assert_allclose(ours, expected, atol=5e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_knn_is_scikit_learns(classes):
    features, targets, new = clouds(classes)
    theirs = KNeighborsClassifier(6, weights=lambda apart: apart[:, -1:] ** 2 - apart**2)
    expected = theirs.fit(features, targets).predict_proba(new)
    ours = heads.KNN(features, targets)(torch.tensor(new)).softmax(dim=1)
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_an_svm_says_when_a_class_is_too_small():
    with pytest.raises(DataError, match="two training images"):
        heads.SVM(np.eye(3, dtype=np.float32), np.array([0, 0, 1]))


def test_googlenet_loads_torchvisions_weights_and_scales_its_input_alike(tmp_path, monkeypatch):
    theirs = models.googlenet(transform_input=True, init_weights=False).eval()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    stored = tmp_path / "hub/checkpoints" / models.GoogLeNet_Weights.DEFAULT.url.split("/")[-1]
    stored.parent.mkdir(parents=True)
    torch.save(theirs.state_dict(), stored)

    image, last = torch.rand(1, 1, 64, 64), []
    theirs.inception5b.register_forward_hook(lambda _, __, output: last.append(output))
    theirs(
        models.GoogLeNet_Weights.DEFAULT.transforms(crop_size=64, resize_size=64)(
            image.expand(1, 3, 64, 64)
        )
    )
    ours = standard.convolutions("googlenet", pretrained=True).eval()(image)
    torch.testing.assert_close(ours, last[0], rtol=1e-4, atol=1e-8)


def test_weights_that_cannot_be_fetched_stop_the_run_and_name_the_way_out(monkeypatch):
    def offline(*_, **__):
        raise OSError

    monkeypatch.setattr(models.WeightsEnum, "get_state_dict", offline)
    architecture = find("googlenet", "ddirnet")
    with pytest.raises(ModelError, match="--from-scratch"):
        initial_network(architecture, toys.CLASSES, Initial())
    scratch = architecture.from_scratch()
    assert initial_network(scratch, toys.CLASSES, Initial())[1] is None
    assert not scratch.frozen  # random features would be of no use
