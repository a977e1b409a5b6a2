import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from training import calibrate
from training.intervals import Bootstrap, figure

RNG = np.random.default_rng(0)
SCORES = RNG.random(4000).round(2)
TRUTH = RNG.random(4000) < SCORES
EVERY = np.ones(4000, bool)
BY_IMAGE = Bootstrap([str(n) for n in range(4000)])


def test_auc_is_scikit_learns_with_ties():
    auc = figure(BY_IMAGE.auc(SCORES, TRUTH, ~TRUTH))
    assert auc.value == pytest.approx(roc_auc_score(TRUTH, SCORES), abs=1e-5)
    assert auc.low < auc.value < auc.high


def test_calibration_error_is_the_gap_between_said_and_seen():
    assert BY_IMAGE.calibration_error(SCORES, TRUTH, EVERY)[0] < 0.03
    assert BY_IMAGE.calibration_error(SCORES / 2, TRUTH, EVERY)[0] == pytest.approx(0.25, abs=0.02)


def test_slices_of_one_patient_count_as_one_piece_of_evidence():
    patients = np.arange(4000) // 400
    by_patient = Bootstrap(list(map(str, patients))).share(patients < 5, EVERY)
    by_image = BY_IMAGE.share(patients < 5, EVERY)
    assert by_patient.high - by_patient.low > 10 * (by_image.high - by_image.low)


def test_none_of_five_is_not_certain():
    assert Bootstrap(list("abcde")).share(np.zeros(5, bool), np.ones(5, bool)).high > 0.4


def test_calibration_undoes_overconfidence():
    logits = RNG.normal(0, 2, 4000)
    truth = RNG.random(4000) < 1 / (1 + np.exp(-logits))
    assert calibrate.platt(3 * logits + 3, truth) == pytest.approx((1 / 3, -1), abs=0.1)
