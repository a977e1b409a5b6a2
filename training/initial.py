"""The weights that a run starts from: pretrained, random, or another model's."""

from dataclasses import dataclass
from pathlib import Path

from app.errors import ModelError
from app.inference.manifest import GRAPH_FILE, Manifest
from app.inference.model import Model
from training import weights
from training.architectures.base import Architecture
from training.network import Network
from training.trained import locate


@dataclass(frozen=True)
class Initial:
    model: str | None = None
    """A trained model to fine-tune, by name or folder."""
    from_scratch: bool = False


def initial_network(
    architecture: Architecture, classes: tuple[str, ...], initial: Initial
) -> tuple[Network, str | None]:
    """The network, and what the manifest should say that it started from."""
    if initial.model:
        return _from_model(architecture, classes, *locate(initial.model))
    if initial.from_scratch or not architecture.pretrained:
        return architecture.build(len(classes), False), None
    try:
        return architecture.build(len(classes), True), architecture.pretrained
    except Exception as error:  # each hub client has its own errors
        raise ModelError(
            f"Could not load the pretrained weights {architecture.pretrained} "
            f"({type(error).__name__}). Check the network, or pass --from-scratch."
        ) from error


def _from_model(
    architecture: Architecture, classes: tuple[str, ...], folder: Path, manifest: Manifest
) -> tuple[Network, str]:
    if not manifest.provenance or manifest.provenance.architecture != architecture.name:
        raise ModelError(f"{manifest.name} is not a {architecture.name}, so it cannot start one.")
    Model.load(folder, manifest)
    network = architecture.build(len(classes), False)
    state = weights.recover(folder / GRAPH_FILE)
    if classes != manifest.classes:
        # The layers whose shape depends on the classes start afresh.
        other = architecture.build(len(classes) + 1, False).state_dict()
        own = network.state_dict()
        state = {k: v for k, v in state.items() if k in own and own[k].shape == other[k].shape}
    network.load_state_dict(state, strict=False)
    return network, f"{manifest.name} {manifest.version} sha256:{manifest.sha256}"
