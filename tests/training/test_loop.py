import pytest
import torch

from training import loop
from training.architectures.registry import find
from training.errors import ExportError
from training.export import export
from training.prepare import DataChoice, prepare

MCNN = find("mcnn1")
RECIPE = MCNN.recipe.model_copy(update={"epochs": 1, "batch_size": 8})


@pytest.fixture
def scans(folders):
    return prepare(DataChoice(folders), MCNN, 0, folders.parent / "cache")[0]


def network():
    torch.manual_seed(0)
    return MCNN.build(2, False)


def test_a_killed_run_resumes_to_the_very_same_weights(scans, tmp_path, monkeypatch):
    loop.fit(whole := network(), scans, RECIPE, 0, tmp_path / "whole.pt")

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
        loop.fit(killed, scans, RECIPE, 0, tmp_path / "killed.pt")
    steps = counting(resumed := network())
    loop.fit(resumed, scans, RECIPE, 0, tmp_path / "killed.pt")

    assert len(steps) == 2
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert not torch.equal(whole.dense.weight, network().dense.weight)


def test_export_fails_when_onnx_and_torch_disagree(scans):
    twofaced = network()
    twofaced.dense.register_forward_hook(
        lambda _, __, logits: logits + torch.tensor([0.1, 0]) * torch.compiler.is_exporting()
    )
    with pytest.raises(ExportError, match="ONNX and torch disagree"):
        export(twofaced, scans.split("test"))
