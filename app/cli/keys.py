"""`brainslice keys`."""

from typing import Annotated

import typer

from app.audit.scopes import Scope
from app.cli.common import open_log

commands = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@commands.command()
def add(
    name: str,
    scope: Annotated[
        list[Scope] | None, typer.Option(help="Allow only this; repeat it for more. Default: all.")
    ] = None,
) -> None:
    """Make a key and print it, once. From then on, every caller needs one."""
    from app.audit import keys

    with open_log() as log:
        secret = keys.add(log.database, name, scope or ())
    typer.echo("Send it as `Authorization: Bearer KEY`. It cannot be shown again.", err=True)
    print(secret)


@commands.command("list")
def list_keys() -> None:
    """Show each key's name, scopes and state."""
    from app.audit import keys

    with open_log() as log:
        found = keys.read(log.database)
    if not found:
        print("No keys: the service answers its own machine only.")
    width = max((len(key.name) for key in found), default=0)
    for key in found:
        state = f"revoked {key.revoked_at[:19]}Z" if key.revoked_at else "active"
        scopes = ",".join(key.scopes)
        print(f"{key.name:{width}}  {scopes:20}  made {key.created_at[:19]}Z  {state}")


@commands.command()
def revoke(name: str) -> None:
    """End a key. When this returns, no server accepts it."""
    from app.audit import keys

    with open_log() as log:
        keys.revoke(log.database, name)
    print(f"Revoked {name}.")
