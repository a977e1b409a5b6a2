import numpy as np
import pytest
import torch

from training import loop, train
from training.architectures.registry import find
from training.errors import ExportError
from training.export import export
from training.prepare import DataChoice, prepare

MCNN = find("mcnn1")
RECIPE = MCNN.recipe.but(epochs=1, batch_size=8)


@pytest.fixture
def scans(folders):
    return prepare(DataChoice(folders), MCNN, 0, folders.parent / "cache")[0]


def network():
    torch.manual_seed(0)
    return MCNN.build(2, False)


@pytest.mark.parametrize("recipe", [RECIPE, RECIPE.but(balanced=True, hard_share=1)])
def test_a_killed_run_resumes_to_the_very_same_weights(scans, tmp_path, monkeypatch, recipe):
    loop.fit(whole := network(), scans, recipe, 0, tmp_path / "whole.pt")

    def counting(network, die_at=None):
        steps, loss = [], network.loss

        def counted(*arguments):
            steps.append(None)
            if len(steps) == die_at:
                raise KeyboardInterrupt
            return loss(*arguments)

        network.loss = counted
        return steps

    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    counting(killed := network(), die_at=4)
    with pytest.raises(KeyboardInterrupt):
        loop.fit(killed, scans, recipe, 0, tmp_path / "killed.pt")
    steps = counting(resumed := network())
    loop.fit(resumed, scans, recipe, 0, tmp_path / "killed.pt")

    assert len(steps) == 2
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert not torch.equal(whole.dense.weight, network().dense.weight)


def test_an_epoch_draws_each_image_once_for_each_copy(scans):
    order = loop._Draws(network(), scans, RECIPE.but(epochs=2, copies=3), 0).order
    assert np.bincount(order).tolist() == [6] * len(scans)


def test_hard_images_are_drawn_more_often(scans, monkeypatch):
    tumor = np.where(scans.has_tumor, 0.99, 0.01)
    tumor[0] = 1 - tumor[0]
    answers = {"probabilities": np.stack([tumor, 1 - tumor], axis=1)}
    monkeypatch.setattr(loop, "predict", lambda *_: answers)
    recipe = RECIPE.but(epochs=10, balanced=True, hard_share=0.7)
    order = loop._Draws(network(), scans, recipe, 0).order
    counts = np.bincount(order)
    assert counts[0] > 4 * counts[1:].max() > 0
    assert scans.has_tumor[order].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("epochs", "stages"), [(None, [8, 1]), (24, [24, 3]), (1, [1, 1])])
def test_later_stages_follow_the_number_of_epochs(epochs, stages):
    locus = train._adjusted(find("locus"), epochs, fine_tuning=False)
    assert [recipe.epochs for recipe in (locus.recipe, *locus.later_stages)] == stages


def test_export_fails_when_onnx_and_torch_disagree(scans):
    twofaced = network()
    twofaced.dense.register_forward_hook(
        lambda _, __, logits: logits + torch.tensor([0.1, 0]) * torch.compiler.is_exporting()
    )
    with pytest.raises(ExportError, match="ONNX and torch disagree"):
        export(twofaced, scans.split("test"))
