"""The `brainslice` command. Each command imports what it needs, so the others start quickly."""

import sys
from typing import Annotated

import typer

from app import __version__, memory
from app.cli import classify, keys, log, models
from app.cli.common import open_log
from app.errors import BrainsliceError

cli = typer.Typer(
    help="Finds glioma, meningioma and pituitary tumours in brain MRI. For research use only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@cli.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Run the service. SIGHUP loads the models again."""
    memory.begin()
    from app.api import server
    from app.settings import Settings

    with open_log() as opened:
        server.serve(Settings(), opened, host, port)


cli.command()(classify.classify)
cli.command()(models.models)


@cli.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    add_help_option=False,
)
def bridge(context: typer.Context) -> None:
    """Take studies from Orthanc to the service, and results back."""
    from app.pacs import commands

    commands.bridge(context.args, prog_name=context.command_path)


cli.add_typer(log.commands, name="log")
cli.add_typer(keys.commands, name="keys")


def main() -> None:
    try:
        cli(prog_name="brainslice")
    except BrainsliceError as error:
        sys.exit(f"brainslice: {error}")
