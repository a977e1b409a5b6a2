"""Classifiers that are fitted on a network's features, and run inside its graph.

Both keep features of training images, so a graph that has one holds patient data.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.nn import functional

from training.calibrate import softmax_slope
from training.errors import DataError
from training.staged import Head

Features = NDArray[np.float32]
Targets = NDArray[np.int64]

SVM_COST = 10.0


class _Known(nn.Module):
    """Gives the squared distance to each of some training images."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        # Centring keeps the digits that the subtraction in `forward` would lose.
        self.centre = nn.Parameter(torch.tensor(features).mean(dim=0), requires_grad=False)
        self.points = nn.Parameter(torch.tensor(features) - self.centre, requires_grad=False)
        self.lengths = nn.Buffer(self.points.square().sum(dim=1))

    def forward(self, features: Tensor) -> Tensor:
        centred = features - self.centre
        own = centred.square().sum(dim=1, keepdim=True)
        return own + self.lengths - 2 * functional.linear(centred, self.points)


class SVM(nn.Module):
    """A Gaussian SVM for each class against the rest.

    The margins become logits at a temperature that is fitted by cross-validation.
    """

    def __init__(self, features: Features, targets: Targets) -> None:
        super().__init__()
        folds = min(5, int(np.bincount(targets).min()))
        if folds < 2:
            raise DataError("An SVM needs two training images of each class. Add some.")
        self.gamma = 1 / max(float(features.var(axis=0).sum()), 1e-12)
        kernel = rbf_kernel(features - features.mean(axis=0), gamma=self.gamma)

        margins = np.zeros((len(targets), targets.max() + 1))
        for fitted, held in StratifiedKFold(folds).split(targets, targets):
            weight, bias = _machines(kernel[np.ix_(fitted, fitted)], targets[fitted])
            margins[held] = kernel[np.ix_(held, fitted)] @ weight.T + bias
        self.slope = softmax_slope(margins, targets)

        weight, bias = _machines(kernel, targets)
        support = weight.any(axis=0)
        self.known = _Known(features[support])
        self.margins = nn.Linear(int(support.sum()), len(bias))
        self.margins.load_state_dict(
            {"weight": torch.tensor(weight[:, support]), "bias": torch.tensor(bias)}
        )

    def forward(self, features: Tensor) -> Tensor:
        margins: Tensor = self.margins(torch.exp(-self.gamma * self.known(features)))
        return self.slope * margins


def _machines(kernel: Features, targets: Targets) -> tuple[np.ndarray, np.ndarray]:
    """For each class, a weight for each training image, and a bias."""
    weight, bias = np.zeros((targets.max() + 1, len(targets))), np.zeros(targets.max() + 1)
    for target in range(len(bias)):
        machine = SVC(C=SVM_COST, kernel="precomputed").fit(kernel, targets == target)
        weight[target, machine.support_] = machine.dual_coef_[0]
        bias[target] = machine.intercept_[0]
    return weight, bias


class KNN(nn.Module):
    """The log of each class's votes among the nearest training images.

    A vote weighs how much nearer its image is than the first one left out. With equal votes, a
    rounding error could swap the last neighbour, and another CPU would answer differently.
    """

    def __init__(self, features: Features, targets: Targets, neighbours: int = 5) -> None:
        super().__init__()
        self.neighbours = min(neighbours, len(features) - 1)
        self.known = _Known(features)
        self.votes = nn.Buffer(functional.one_hot(torch.tensor(targets)).float())

    def forward(self, features: Tensor) -> Tensor:
        nearest = self.known(features).topk(self.neighbours + 1, largest=False).indices
        # The weights are small differences of distances, so these few are worked out exactly.
        offsets = (features - self.known.centre)[:, None] - self.known.points[nearest]
        squared = offsets.square().sum(dim=2)
        weights = squared.amax(dim=1, keepdim=True) - squared + 1e-12
        votes = (weights[:, :, None] * self.votes[nearest]).sum(dim=1)
        logits: Tensor = (votes / votes.sum(dim=1, keepdim=True)).clamp(min=1e-9).log()
        return logits


HEADS: dict[str, Head] = {"svm": SVM, "knn": KNN}
"""The model NAME-HEAD is NAME, trained, with that head in place of its dense layers."""
