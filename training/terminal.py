"""What the training commands share: running without tracebacks, and printing."""

import sys
from collections.abc import Callable, Sequence

import typer

from app.errors import BrainsliceError
from app.inference.manifest import Report


def run_command(command: Callable[..., None]) -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(command)
    try:
        app()
    except (BrainsliceError, OSError) as error:
        sys.exit(f"Error: {error}")


def note(title: str, lines: Sequence[str] = (), most: int = 20) -> None:
    more = [f"and {len(lines) - most} more"] if len(lines) > most else []
    print(title, *lines[:most], *more, sep="\n  ", file=sys.stderr)


def show(reports: dict[str, Report]) -> None:
    for name, report in reports.items():
        print(f"\n{name}: {report.count} cases in {report.groups} groups (95% intervals)")
        for key, figure in report.figures.items():
            print(f"  {key:20} {figure.value:.4f}  ({figure.low:.4f} to {figure.high:.4f})")
