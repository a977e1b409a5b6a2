"""One model, from data to a measured folder that the service can load."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import torch

from app.inference import catalog
from app.inference.manifest import (
    GRAPH_FILE,
    MANIFEST_FILE,
    NAME_PATTERN,
    KnownAnswer,
    Manifest,
    Provenance,
    Report,
)
from app.inference.model import Model
from app.settings import Settings
from training import cases, metrics, provenance, splits
from training.architectures.base import INTENDED_USE, PAPER_CAUTION, Architecture
from training.dataset import Dataset
from training.errors import DataError
from training.export import Exported, export
from training.initial import Initial, initial_network
from training.labels import CODES
from training.loop import accelerator, fit
from training.network import Network
from training.observe import Observer
from training.prepare import LEFT_OUT, DataChoice, prepare
from training.samples import Sample
from training.staged import Staged

CACHE = ".cache"


@dataclass(frozen=True)
class Run:
    architecture: Architecture
    data: DataChoice
    out: Path
    name: str
    version: str = "1.0.0"
    seed: int = 0
    initial: Initial = Initial()
    score_test: bool = True
    exams: Sequence[Sample] = ()
    """Whole series, whose `val` and `test` rows are reported on as well."""


def train(run: Run) -> Manifest | None:
    """Train, export and measure. Under torchrun, only the first process returns the manifest."""
    if not re.fullmatch(NAME_PATTERN, run.name):
        raise DataError("A model's name is up to 64 letters, digits, dots, dashes and underscores.")
    architecture, commit = run.architecture, provenance.commit()
    devices = accelerator()
    with devices.local_main_process_first():
        data, split_by = prepare(run.data, architecture, run.seed, run.out / CACHE)
    names = dict.fromkeys(sample.split for sample in data.samples)
    fingerprints = {name: splits.fingerprint(data.split(name).samples) for name in sorted(names)}

    network, started_from = learn(run, data)
    if not devices.is_main_process:
        return None
    network.finish(data.split("train"), data.split("val"))
    exported = export(network, data.split("val") or data.split("test"), architecture.compact)

    origin = Provenance(
        architecture=architecture.name,
        recipe=architecture.recipe.model_dump()
        | {"paper": architecture.paper, "noise": run.data.noise, "shares": architecture.shares}
        | {"later_stages": [recipe.model_dump() for recipe in architecture.later_stages]},
        seed=run.seed,
        initial_weights=started_from,
        split_by=split_by,
        splits=fingerprints,
        commit=commit,
        libraries=provenance.libraries(),
        device=f"{provenance.device()}, mixed precision {devices.mixed_precision}",
        weights=exported.precision,
        largest_export_error=exported.largest_error,
    )
    manifest = _manifest(run, data, exported, origin)
    manifest = manifest.model_copy(update={"reports": _measure(run, data, manifest, exported)})
    _write(run.out / run.name, manifest, exported.graph)
    return manifest


def learn(run: Run, data: Dataset) -> tuple[Network, str | None]:
    """The network after gradient descent on the split `train`, and what it started from."""
    architecture, cache = run.architecture, run.out / CACHE
    with accelerator().local_main_process_first():
        torch.manual_seed(run.seed)
        network, started_from = initial_network(architecture, data.classes, run.initial)
        learner = network
        if architecture.frozen and isinstance(network, Staged):
            learner, data = network.second_stage(), network.cached_first_stage(data, cache)
    data = data.split("train")
    # A checkpoint is picked up only by the very same run.
    facts: list[object] = [architecture.name, architecture.preprocessing, run.seed, started_from]
    facts += [run.data.noise, run.data.tumor_free, splits.fingerprint(data.samples).sha256]
    for stage, recipe in enumerate((architecture.recipe, *architecture.later_stages)):
        facts.append(recipe)
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        fit(learner, data, recipe, run.seed + stage, cache / f"{run.name}-{digest}.pt")
    return network, started_from


def _manifest(run: Run, data: Dataset, exported: Exported, origin: Provenance) -> Manifest:
    architecture = run.architecture
    tumor_free = data.tumor_free if architecture.role == "classifier" else None
    sequences = data.split("train").typed_sequences - {""} if architecture.localises else None
    manifest = Manifest(
        name=run.name,
        version=run.version,
        role=architecture.role,
        created_at=datetime.now(UTC).replace(microsecond=0),
        description=architecture.description,
        intended_use=INTENDED_USE,
        caution=PAPER_CAUTION if architecture.paper else None,
        files={GRAPH_FILE: hashlib.sha256(exported.graph).hexdigest()},
        preprocessing=architecture.preprocessing,
        classes=data.classes,
        tumor_free_class=tumor_free,
        codes={name: CODES[name] for name in data.classes if name in CODES and name != tumor_free},
        thresholds=architecture.thresholds,
        typed_sequences=tuple(sorted(sequences)) if sequences else None,
        known_answer=KnownAnswer(log_probabilities=[], tolerance=0),
        provenance=origin,
    )
    known = KnownAnswer(
        log_probabilities=Model(manifest, exported.graph).known_answers().round(4).tolist(),
        # int8 rounds its activations, which magnifies the last bits in which CPUs differ.
        tolerance=0.6 if exported.precision == "int8" else 0.1,
    )
    return manifest.model_copy(update={"known_answer": known})


def _measure(run: Run, data: Dataset, manifest: Manifest, exported: Exported) -> dict[str, Report]:
    """Every figure comes from the exported graph, through the serving pipeline."""
    screen = model = Model(manifest, exported.graph)
    if manifest.role == "classifier":
        screen = catalog.load_screen(Settings())
    observer = Observer(model, screen)
    reports: dict[str, Report] = {}
    for name in ("val", LEFT_OUT, *(["test"] if run.score_test else [])):
        if not (samples := data.split(name).samples):
            continue
        seen = observer.observe(cases.images(samples, run.data.noise), f"Scoring {name}")
        reports |= metrics.reports(name, seen, manifest)
        if exams := [sample for sample in run.exams if sample.split == name]:
            whole = observer.observe(cases.exams(exams, data.tumor_free), f"Scoring {name} exams")
            reports |= metrics.reports(name, whole, manifest)
        leaked = set(splits.leaked(data.samples))
        unseen = [one for one in seen if one.case.samples[0] not in leaked]
        if 0 < len(unseen) < len(seen):
            reports[f"{name}_without_twins"] = metrics.report(unseen, manifest)
    return reports


def _write(folder: Path, manifest: Manifest, graph: bytes) -> None:
    """Some graphs hold their training images' features, so all are private to their owner."""
    folder.mkdir(parents=True, exist_ok=True)
    contents = {
        GRAPH_FILE: graph,
        MANIFEST_FILE: (manifest.model_dump_json(indent=1) + "\n").encode(),
    }
    for name, content in contents.items():
        part = folder / f"{name}.part"
        part.touch(0o600)
        part.write_bytes(content)
    for name in contents:
        (folder / f"{name}.part").replace(folder / name)
