"""`brainslice log`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli.common import open_log
from app.errors import BrainsliceError, BrokenChain

commands = typer.Typer(help="Check, export and back up the log.", no_args_is_help=True)


@commands.command()
def verify(
    head: Annotated[
        str | None, typer.Option(help="A head printed earlier, which must still be in the chain.")
    ] = None,
) -> None:
    """Check the hash chain and print its head. Exits with 1 if it is broken."""
    from app.audit import chain

    if head is not None and not re.fullmatch(r"[0-9a-f]{64}", head := head.strip().lower()):
        raise typer.BadParameter("A head is 64 hexadecimal digits.", param_hint="--head")
    with open_log() as log:
        try:
            last = chain.verify(log.database, head)
        except BrokenChain as error:
            print(f"The chain in {log.database.location} is broken. {error}")
            raise typer.Exit(1) from None
    print(f"The chain in {log.database.location} is intact. Records: {last.seq}. Head:")
    print(last.hash)


@commands.command()
def export(
    as_json: Annotated[bool, typer.Option("--json", help="JSON Lines in place of CSV.")] = False,
) -> None:
    """Write every record to standard output, oldest first."""
    from app.audit.export import write_csv, write_json_lines

    with (
        open_log() as log,
        open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out,
    ):
        (write_json_lines if as_json else write_csv)(log.database, out)


@commands.command()
def backup(file: Path) -> None:
    """Copy a SQLite log and its keys to a new file. The service can keep running."""
    with open_log() as log:
        try:
            log.database.back_up(file)
        except OSError as error:
            raise BrainsliceError(f"{file}: {error.strerror}. Name a new file.") from error
    print(f"Copied {log.database.location} to {file}.")
