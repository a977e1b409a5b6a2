"""`brainslice bridge` and its subcommands."""

import logging
import warnings
from typing import TYPE_CHECKING, Annotated

import typer

from app.errors import BrainsliceError

if TYPE_CHECKING:
    from app.pacs.orthanc import Orthanc
    from app.pacs.worklist import Entry

bridge = typer.Typer()


@bridge.callback(invoke_without_command=True)
def run(context: typer.Context) -> None:
    """Take studies from Orthanc to the service, and results back. Run one for each Orthanc."""
    if context.invoked_subcommand:
        return
    from app.audit.database import Database
    from app.audit.log import Log
    from app.pacs.bridge import Bridge
    from app.pacs.settings import BridgeSettings
    from app.settings import Settings

    settings = BridgeSettings()
    # Only the bridge's own lines are printed: the libraries' quote headers and passwords.
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("brainslice.bridge"))
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(message)s", handlers=[handler], force=True
    )
    warnings.simplefilter("ignore")
    Bridge(settings, Log(Database(Settings().database_url))).run()


@bridge.command()
def status() -> None:
    """Show the studies that are waiting or failed."""
    _, entries, summary = _survey()
    for entry in entries:
        typer.echo(f"{entry.state:9}  {entry.study.uid}  (Orthanc ID {entry.study.id})")
        typer.echo(f"           {entry.detail}")
    typer.echo(summary)


@bridge.command()
def retry(
    study_uids: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
) -> None:
    """Have the running bridge try stuck and failed studies again, at once."""
    orthanc, entries, _ = _survey()
    stuck = [entry.study for entry in entries if entry.state in ("retrying", "held", "failed")]
    if study_uids:
        if unknown := set(study_uids) - {study.uid for study in stuck}:
            raise BrainsliceError(
                f"Not stuck or failed: {', '.join(sorted(unknown))}. "
                "`brainslice bridge status` lists the studies that are."
            )
        stuck = [study for study in stuck if study.uid in study_uids]
    for study in stuck:
        orthanc.ask_retry(study)
    typer.echo(f"Studies to be tried again: {len(stuck)}.")


def _survey() -> tuple["Orthanc", list["Entry"], str]:
    from app.pacs import worklist
    from app.pacs.orthanc import Orthanc
    from app.pacs.settings import BridgeSettings

    settings = BridgeSettings()
    orthanc = Orthanc(settings.orthanc_url)
    everything = orthanc.studies()
    studies = worklist.followed(everything, settings.look_back_days)
    entries = list(worklist.outstanding(orthanc, studies))
    summary = f"{len(studies) - len(entries)} done, {len(entries)} outstanding."
    if older := len(everything) - len(studies):
        summary += f" {older} older than BRAINSLICE_LOOK_BACK_DAYS left alone."
    return orthanc, entries, summary
