"""Finds near-duplicates, and splits data so that neither they nor a patient cross over."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, sparse

from app.inference.manifest import Split
from training.samples import Sample

SplitBy = Literal["given", "groups", "random"]

_TWIN_CORRELATION = 0.85
# Slices of scalp look alike in everyone, so it takes more to overrule the data's own patients.
_COPY_CORRELATION = 0.98


def twins(samples: Sequence[Sample], thumbnails: NDArray[np.float16]) -> NDArray[np.intp]:
    """Pairs of rows that show the same picture, though resized, mirrored or brightened."""
    images = thumbnails.astype(np.float32)
    # All heads share their coarse shape, so only the detail is compared.
    detail = images - ndimage.gaussian_filter(images, (0, 1.5, 1.5))
    detail[:, :3] = detail[:, -3:] = detail[:, :, :3] = detail[:, :, -3:] = 0
    detail /= np.linalg.norm(detail, axis=(1, 2), keepdims=True) + 1e-3
    plain, mirrored = detail.reshape(len(detail), -1), detail[:, :, ::-1].reshape(len(detail), -1)
    known = np.array([bool(sample.group or sample.patient) for sample in samples])
    pairs = []
    for start in range(0, len(plain), 1024):
        block = plain[start : start + 1024]
        likeness = np.maximum(block @ plain[start:].T, block @ mirrored[start:].T)
        both_known = known[start : start + 1024, None] & known[start:]
        alike = likeness >= np.where(both_known, _COPY_CORRELATION, _TWIN_CORRELATION)
        pairs.append(np.argwhere(np.triu(alike, 1)) + start)
    return np.concatenate(pairs)


def with_groups(samples: Sequence[Sample], pairs: ArrayLike = ()) -> list[Sample]:
    """Number the groups: samples joined by a given group, a patient ID or a likeness."""
    first: dict[tuple[str, str], int] = {}
    links = [
        (row, first.setdefault((field, value), row))
        for row, sample in enumerate(samples)
        for field in ("group", "patient", "sha256")
        if (value := getattr(sample, field))
    ]
    edges = np.concatenate([np.array(each, np.intp).reshape(-1, 2) for each in (pairs, links)])
    graph = sparse.coo_array((np.ones(len(edges)), edges.T), shape=(len(samples), len(samples)))
    _, groups = sparse.csgraph.connected_components(graph, directed=False)
    return [replace(s, group=str(group)) for s, group in zip(samples, groups, strict=True)]


def assign(
    samples: Sequence[Sample], by: SplitBy, shares: dict[str, float], seed: int
) -> list[Sample]:
    """Hold out a share of each label for `test` and `val`; the rest is `train`.

    `given` keeps the data's own splits, and takes any that it lacks out of `train`.
    """
    splits = [sample.split if by == "given" and sample.split else "train" for sample in samples]
    units: dict[str, list[int]] = {}
    for row, sample in enumerate(samples):
        if splits[row] == "train":
            units.setdefault(str(row) if by == "random" else sample.group, []).append(row)
    order = list(units.values())
    np.random.default_rng(seed).shuffle(order)

    by_label: dict[str, list[list[int]]] = {}
    for rows in order:
        by_label.setdefault(min(samples[row].label for row in rows), []).append(rows)
    lacking = {name: share for name, share in shares.items() if share and name not in splits}
    for candidates in by_label.values():
        total = sum(map(len, candidates))
        for name, share in lacking.items():
            wanted = round(share * total)
            # A group too big for the hold-out is passed over, unless every group is.
            fitting = [rows for rows in candidates if len(rows) <= 1.5 * wanted]
            for rows in fitting or sorted(candidates, key=len)[:1]:
                if len(candidates) == 1:
                    break
                candidates.remove(rows)
                for row in rows:
                    splits[row] = name
                if (wanted := wanted - len(rows)) <= 0:
                    break
    return [replace(s, split=split) for s, split in zip(samples, splits, strict=True)]


def leaked(samples: Sequence[Sample]) -> list[Sample]:
    """The held-out samples whose patient or near-duplicate is also in `train`."""
    trained = {sample.group for sample in samples if sample.split == "train"}
    return [sample for sample in samples if sample.split != "train" and sample.group in trained]


def fingerprint(samples: Sequence[Sample]) -> Split:
    lines = sorted(f"{sample.sha256} {sample.index} {sample.label}\n" for sample in samples)
    return Split(
        images=len(samples),
        groups=len({sample.group for sample in samples}),
        sha256=hashlib.sha256("".join(lines).encode()).hexdigest(),
    )
