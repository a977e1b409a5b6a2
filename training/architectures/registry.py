"""Every model that can be trained. It drives the command line and the tests alike."""

from training.architectures import (
    alexnet_hybrids,
    br35h_cnn,
    ddirnet,
    dpcnn,
    locus,
    mcnn,
    mcnn_baselines,
    screen,
)
from training.architectures.base import Architecture
from training.errors import DataError

_MODULES = (locus, screen, mcnn, alexnet_hybrids, mcnn_baselines, dpcnn, br35h_cnn, ddirnet)
REGISTRY: list[Architecture] = [each for module in _MODULES for each in module.ARCHITECTURES]
NAMES = list(dict.fromkeys(architecture.name for architecture in REGISTRY))


def find(name: str, paper: str | None = None) -> Architecture:
    """Where several papers use one architecture, the first listed is the default."""
    named = [architecture for architecture in REGISTRY if architecture.name == name]
    if not named:
        raise DataError(f"There is no model named {name}. Choose from: {', '.join(NAMES)}.")
    for architecture in named:
        if paper in (None, architecture.paper):
            return architecture
    papers = ", ".join(architecture.paper or "none" for architecture in named)
    raise DataError(f"{name} is not in the paper {paper}. Its papers are: {papers}.")
