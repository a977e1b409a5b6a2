"""Everything that it takes to train one named model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from app.imaging.preprocess import Preprocessing
from app.inference.manifest import Thresholds
from training.network import Network, Recipe
from training.splits import SplitBy

INTENDED_USE = (
    "For research use only, on brain MRI of adults. Not a medical device, and not for diagnosis, "
    "triage or treatment. A negative result does not mean that the brain is normal."
)
PAPER_CAUTION = "A reproduction of a paper that fails on outside scans. Use locus."


@dataclass(frozen=True)
class Architecture:
    name: str
    description: str
    build: Callable[[int, bool], Network]
    """From the number of classes, and whether to load the pretrained weights."""
    preprocessing: Preprocessing
    recipe: Recipe
    later_stages: tuple[Recipe, ...] = ()
    """Shorter trainings that follow the first, in turn."""
    paper: str | None = None
    pretrained: str | None = None
    """The name of the weights that it starts from."""
    frozen: bool = False
    """Only the second stage of a `Staged` network learns, so the first runs once an image."""
    scratch_recipe: Recipe | None = None
    """For training without the pretrained weights, where `recipe` would not do."""
    fetch: str | None = None
    """What the user must fetch, where the recipe's data is not SARTAJ."""
    sartaj_folder: str = ""
    """The part of SARTAJ that the recipe uses, if not all of it."""
    split_by: SplitBy = "groups"
    """For SARTAJ. A user's data keeps its own splits, or is split by groups."""
    shares: dict[str, float] = field(default_factory=lambda: {"test": 0.1})
    role: Literal["classifier", "screen"] = "classifier"
    thresholds: Thresholds | None = None
    localises: bool = False
    """It learns from outlines and from untyped tumours, and needs a tumour-free class."""
    compact: bool = False
    """Export int8 weights if they keep its accuracy, else 16-bit ones."""

    def from_scratch(self) -> Self:
        recipe = self.scratch_recipe or self.recipe
        return replace(self, recipe=recipe, pretrained=None, frozen=False)
