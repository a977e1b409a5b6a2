"""`python -m training.reproduce`"""

import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, get_args

from typer import Option

from app.errors import ModelError
from training.errors import DataError
from training.reproduce import corpora, costs, page
from training.reproduce.corpora import Protocol
from training.reproduce.programme import EXPERIMENTS, ROWS
from training.reproduce.results import Results
from training.reproduce.trial import Job
from training.run import CACHE
from training.terminal import note, run_command
from training.trained import DEFAULT_OUT


def main(
    data: Annotated[Path, Option(help="The papers' data; see docs/papers.md.")] = Path("data"),
    only: Annotated[
        list[str] | None, Option(help="Jobs whose names match this pattern, in the order given.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Every fold and every epoch.")] = False,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Where pretrained weights cannot be downloaded.")
    ] = False,
    list_jobs: Annotated[bool, Option("--list", help="Print the jobs that remain.")] = False,
    measure_costs: Annotated[
        bool, Option("--costs", help="Measure parameters and latency, and train nothing.")
    ] = False,
    page_only: Annotated[bool, Option("--page", help="Only write the page.")] = False,
    docs: Annotated[Path, Option(help="Holds papers.md, and the results in papers/.")] = Path(
        "docs"
    ),
    out: Annotated[Path, Option(help="For caches and checkpoints.")] = DEFAULT_OUT,
) -> None:
    """Run the papers' experiments that have no result yet, and write the page from the results."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise DataError("This command uses one device. Run it without torchrun.")
    results = Results(docs / page.FOLDER)
    jobs = _chosen(only or ["*"], full)
    if list_jobs:
        for job in jobs:
            if not job.is_done(job.experiment.architecture(full, from_scratch), results):
                print(job.name)
        return
    skipped = []
    if measure_costs:
        corpora.check(data)
        experiments = [job.experiment for job in jobs]
        for key, row in {costs.key(r): r for r in ROWS if r.experiment in experiments}.items():
            results.add_cost(key, costs.of_row(row, data, out / CACHE))
        if not only:
            results.add_cost("locus", costs.of_locus())
    elif not page_only:
        corpora.check(data)
        for job in jobs:
            if not _run(job, full, from_scratch, (data, out, results)):
                skipped.append(job.name)
    page.write(docs)
    print(f"Wrote {docs / page.NAME}.")
    if skipped:
        note("Pretrained weights could not be loaded, so these were not run:", skipped)
        raise ModelError("Check the network, or pass --from-scratch.")


def _chosen(patterns: list[str], full: bool) -> list[Job]:
    jobs = [
        Job(experiment, protocol, fold)
        for experiment in EXPERIMENTS
        for fold in range(experiment.folds(full))
        for protocol in get_args(Protocol)
    ]
    chosen: dict[str, Job] = {}
    for pattern in patterns:
        if not (matches := {job.name: job for job in jobs if fnmatchcase(job.name, pattern)}):
            raise DataError(f"No job matches {pattern}. --list prints their names.")
        chosen |= matches
    return list(chosen.values())


def _run(job: Job, full: bool, from_scratch: bool, places: tuple[Path, Path, Results]) -> bool:
    """False if it needs weights that cannot be had."""
    for scratch in (False, True) if from_scratch else (False,):
        architecture = job.experiment.architecture(full, scratch)
        try:
            if not job.is_done(architecture, places[-1]):
                note(f"\n{job.name}{', from scratch' if scratch else ''}")
                job.run(architecture, *places)
        except ModelError as error:
            note(str(error))
        else:
            return True
    return False


if __name__ == "__main__":
    run_command(main)
