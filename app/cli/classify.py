"""`brainslice classify`."""

import logging
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app import memory
from app.cli.common import open_log
from app.errors import LogUnavailable, Refusal, Unreadable

if TYPE_CHECKING:
    from app.inference.result import Result
    from app.service import Service
    from app.settings import Settings


def classify(
    paths: Annotated[
        list[Path],
        typer.Argument(
            exists=True, metavar="PATH...", help="Each file, zip or folder is one exam."
        ),
    ],
    model: Annotated[str | None, typer.Option(help="A name from `brainslice models`.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="One result or refusal a line, in the order given.")
    ] = False,
) -> None:
    """Classify exams with no server, and log the results. Exits with 1 if any is refused."""
    memory.begin()
    from app.problem import Problem
    from app.service import Service, result_json
    from app.settings import Settings

    # Libraries quote header values in their warnings.
    warnings.simplefilter("ignore")
    logging.disable()
    settings, refused = Settings(), False
    with open_log() as log:
        service = Service(settings, log, only=model or _default_model(settings))
        memory.settle()
        if caution := service.catalog.get().manifest.caution:
            print(f"Caution: {caution}", file=sys.stderr)
        pool = ThreadPoolExecutor(service.workers.threads + 1)
        try:
            for path, answer in zip(paths, pool.map(partial(_ask, service), paths), strict=True):
                name = typer.format_filename(path)
                if not isinstance(answer, Refusal):
                    typer.echo(result_json(answer) if as_json else _in_words(name, answer))
                    continue
                refused = True
                if as_json:
                    typer.echo(Problem.of(answer).to_json())
                typer.echo(f"{name}: refused ({answer.code}). {answer}", err=True)
        finally:
            pool.shutdown(cancel_futures=True)
    raise typer.Exit(int(refused))


def _default_model(settings: "Settings") -> str | None:
    """Its name where that is plain to see, so that the other models need not be loaded."""
    from app.inference.catalog import DEFAULT

    return settings.default_model or (None if settings.models else DEFAULT)


def _ask(service: "Service", path: Path) -> "Result | Refusal":
    from app.imaging.files import files_under
    from app.service import Order

    try:
        return service.classify(Order(files_under(path)), lambda outcome, _: outcome.result, {})
    except LogUnavailable:
        raise
    except Refusal as error:
        return error.with_traceback(None)
    except OSError as error:
        return Unreadable(f"A file cannot be read: {error.strerror}. Check its permissions.")


def _in_words(name: str, result: "Result") -> str:
    notes = [str(result.reason)] if result.reason else []
    if result.tumor_probability is not None:
        notes.append(f"tumour probability {result.tumor_probability:.3f}")
    slices = sum(len(series.slices) for series in result.series)
    notes.append(
        "one image only" if slices == 1 else f"{slices} slices in {len(result.series)} series"
    )
    shares = ", ".join(f"{label} {share:.3f}" for label, share in result.probabilities.items())
    lines = [f"{name}: {result.label} ({'; '.join(notes)})", shares]
    lines += [f"skipped {each.files} ({each.code}): {each.detail}" for each in result.skipped]
    lines.append(f"{result.model.name} {result.model.version}, for research only; id {result.id}")
    return "\n  ".join(lines)
