"""API keys. Only their hashes are stored, and every change is in the chain."""

import hashlib
import re
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from app.audit import chain, records
from app.audit.database import Database
from app.audit.schema import keys
from app.audit.scopes import Scope as Scope
from app.errors import BrainsliceError

LEASE_S = 0.25
"""How long a server may trust its copy of the keys. A change waits this long before it returns,
so by then it holds on every replica, and a request costs no look-up."""


@dataclass(frozen=True, slots=True)
class Key:
    sha256: str
    name: str
    scopes: tuple[str, ...]
    created_at: str
    revoked_at: str | None


def digest(secret: str) -> str:
    # A secret is 256 random bits, so a slow, salted hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def add(database: Database, name: str, scopes: Collection[Scope] = ()) -> str:
    """Makes a key, with every scope unless some are named, and returns its secret."""
    if not re.fullmatch(r"\w[\w.@ -]{0,63}", name):
        raise BrainsliceError(
            "A key's name is up to 64 letters, digits, spaces and . _ @ -, "
            "and starts with a letter or digit."
        )
    secret = f"bsk_{secrets.token_urlsafe(32)}"
    granted = [scope.value for scope in Scope if scope in scopes or not scopes]
    record = records.event("key_added", {"name": name, "scopes": granted})
    with database.writing() as connection:
        if connection.execute(select(keys).where(_active(name))).first():
            raise BrainsliceError(f"A key named {name} exists. Revoke it, or choose another name.")
        connection.execute(
            keys.insert().values(
                sha256=digest(secret),
                name=name,
                scopes=" ".join(granted),
                created_at=record.created_at,
            )
        )
        chain.extend(connection, [record])
    time.sleep(LEASE_S)
    return secret


def revoke(database: Database, name: str) -> None:
    record = records.event("key_revoked", {"name": name})
    with database.writing() as connection:
        revoking = keys.update().where(_active(name)).values(revoked_at=record.created_at)
        if not connection.execute(revoking).rowcount:
            raise BrainsliceError(f"No active key is named {name}. See `brainslice keys list`.")
        chain.extend(connection, [record])
    time.sleep(LEASE_S)


def read(database: Database) -> list[Key]:
    """Every key ever made, oldest first."""
    with database.reading() as connection:
        rows = connection.execute(select(keys).order_by(keys.c.created_at)).all()
    return [
        Key(row.sha256, row.name, tuple(row.scopes.split()), row.created_at, row.revoked_at)
        for row in rows
    ]


def _active(name: str) -> ColumnElement[bool]:
    return (keys.c.name == name) & keys.c.revoked_at.is_(None)
