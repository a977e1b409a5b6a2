"""Who gets in: this machine alone until a key exists, and from then on whoever holds one."""

import asyncio
import ipaddress
import math
import re
import time
from contextlib import suppress
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.types import Scope

from app.audit import keys
from app.audit.database import Database
from app.errors import Forbidden, LogUnavailable, Unauthorized

PUBLIC_PATHS = {"/", "/healthz", "/readyz", "/docs", "/openapi.json", "/favicon.ico"}
PUBLIC_FOLDER = "/static/"

_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9.]+))(?P<port>:\d+)?")


def is_public(path: str) -> bool:
    return path in PUBLIC_PATHS or path.startswith(PUBLIC_FOLDER)


def needed_scope(method: str, path: str) -> keys.Scope | None:
    """None where any valid key will do. A route that is not named here needs `read`."""
    if path == "/v1/classify":
        return keys.Scope.CLASSIFY
    if method == "POST" and path.startswith("/v1/predictions/"):
        return keys.Scope.REVIEW
    if path == "/v1/models" or path.startswith("/v1/models/"):
        return None
    return keys.Scope.READ


class Access:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._keys: dict[str, keys.Key] = {}
        self._read_at = -math.inf
        self._reading: asyncio.Future[None] | None = None
        self.keyed = False
        """Whether a key was ever made. It never goes back, whatever becomes of the database."""
        self._read()

    async def check(self, scope: Scope, headers: Headers) -> str | None:
        """Returns the name of the caller's key, if one was needed, or refuses."""
        if is_public(scope["path"]):
            if not self.keyed and not _is_local(scope, headers):
                with suppress(LogUnavailable):
                    await self._renew()
                self._refuse_strangers(scope, headers)
            return None
        await self._renew()
        if not self.keyed:
            self._refuse_strangers(scope, headers)
            return None
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        key = self._keys.get(keys.digest(secret.strip())) if scheme.lower() == "bearer" else None
        if key is None:
            raise Unauthorized(
                "The API key is missing, wrong or revoked. Send `Authorization: Bearer KEY`; "
                "`brainslice keys add NAME` makes one."
            )
        needed = needed_scope(scope["method"], scope["path"])
        if needed and needed not in key.scopes:
            raise Forbidden(f"This key lacks the `{needed}` scope. Use one that has it.")
        return key.name

    def _refuse_strangers(self, scope: Scope, headers: Headers) -> None:
        if not self.keyed and not _is_local(scope, headers):
            raise Forbidden(
                "With no API keys the service answers only its own machine, and no other site's "
                "pages. Use localhost, or make a key with `brainslice keys add NAME`."
            )

    async def _renew(self) -> None:
        """Waits until the keys are younger than their lease. Under load, nobody has to wait."""
        arrived = time.monotonic()
        while arrived - self._read_at > keys.LEASE_S:
            await asyncio.shield(self._start_reading())
        if arrived - self._read_at > keys.LEASE_S / 2:
            self._start_reading()

    def _start_reading(self) -> asyncio.Future[None]:
        if self._reading is None or self._reading.done():
            self._reading = asyncio.get_running_loop().run_in_executor(None, self._read)
            self._reading.add_done_callback(asyncio.Future.exception)  # nobody may be waiting
        return self._reading

    def _read(self) -> None:
        started = time.monotonic()
        found = keys.read(self._database)
        self._keys = {key.sha256: key for key in found if key.revoked_at is None}
        self.keyed = self.keyed or bool(found)
        self._read_at = started


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_local(scope: Scope, headers: Headers) -> bool:
    """A foreign Host is DNS rebinding; a foreign Origin is another site's page, or local app's."""
    port = _loopback_port(headers.get("host", ""))
    if port is None or not is_loopback(scope["client"][0]):
        return False
    origin = headers.get("origin")
    return origin is None or _loopback_port(origin.partition("://")[2]) == port


def _loopback_port(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match["port"] or "") if match and is_loopback(match["v6"] or match["name"]) else None
