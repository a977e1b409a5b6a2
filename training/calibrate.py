"""Fits the few numbers that turn a network's scores into honest probabilities."""

import numpy as np
from scipy import optimize, special

# A pull towards leaving the scores alone, worth about this many images. It keeps a small or
# perfectly separated validation set from making the model certain of everything.
_PRIOR = 10.0


def platt(scores: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """The slope and offset that make the sigmoid of a score its probability."""

    def loss(line: np.ndarray) -> float:
        logits = (line[0] * scores + line[1]) * np.where(positive, 1, -1)
        return float(
            _PRIOR * (np.log(line[0]) ** 2 + line[1] ** 2) - special.log_expit(logits).sum()
        )

    slope, offset = optimize.minimize(loss, [1.0, 0.0], bounds=[(0.1, 10), (-5, 5)]).x
    return float(slope), float(offset)


def softmax_slope(logits: np.ndarray, targets: np.ndarray) -> float:
    """The factor on the logits that makes their softmax a probability."""

    def loss(slope: float) -> float:
        chosen = special.log_softmax(slope * logits, axis=1)[np.arange(len(targets)), targets]
        return float(_PRIOR * np.log(slope) ** 2 - chosen.sum())

    return float(optimize.minimize_scalar(loss, bounds=(0.1, 10)).x)
