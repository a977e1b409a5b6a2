"""`brainslice serve`: starts up, listens, and follows signals."""

import asyncio
import logging
import math
import os
import signal
import socket
import ssl
import sys
from concurrent.futures import Executor, ThreadPoolExecutor

import uvicorn
import uvloop
from joblib import cpu_count

from app import memory
from app.api import json_logs, metrics
from app.api.access import Access, is_loopback
from app.api.application import create_app
from app.api.protocol import Protocol
from app.audit.log import Log
from app.errors import BrainsliceError
from app.service import Service
from app.settings import Settings

logger = logging.getLogger(__name__)


def serve(settings: Settings, log: Log, host: str, port: int) -> None:
    """Listens only once the models are warm. On SIGTERM, returns after the requests in flight."""
    json_logs.configure()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    access = Access(log.database)
    if not access.keyed and not is_loopback(host):
        raise BrainsliceError(
            f"Listening on {host or 'every address'} needs an API key, and none exists. "
            "Make one with `brainslice keys add NAME`, or leave out --host."
        )
    memory.share_arenas(cpu_count())
    service = Service(settings, log)
    metrics.show_models(service.catalog)
    config = _configure(settings, service, access)

    async def run(listener: socket.socket, reloads: Executor) -> None:
        asyncio.get_running_loop().add_signal_handler(
            signal.SIGHUP, reloads.submit, _reload, service
        )
        address = f"[{host}]" if ":" in host else host
        url = f"{'https' if config.ssl else 'http'}://{address}:{listener.getsockname()[1]}"
        logger.info("listening", extra={"url": url, "docs": f"{url}/docs", **_loaded(service)})
        await uvicorn.Server(config).serve([listener])

    memory.settle()
    with _listen(host, port) as listener, ThreadPoolExecutor(1, "reload") as reloads:
        uvloop.run(run(listener, reloads))


def _configure(settings: Settings, service: Service, access: Access) -> uvicorn.Config:
    if settings.tls_key and not settings.tls_cert:
        raise BrainsliceError("BRAINSLICE_TLS_KEY is set, so set BRAINSLICE_TLS_CERT too.")
    config = uvicorn.Config(
        create_app(settings, service, access),
        http=Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=math.ceil(settings.stall_timeout_s),
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise BrainsliceError(
            "BRAINSLICE_TLS_CERT and BRAINSLICE_TLS_KEY must name a PEM certificate and its key: "
            f"{error.strerror}."
        ) from error
    return config


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise BrainsliceError(
            f"Cannot listen on {host}:{port}: {reason}. Choose another --host or --port."
        ) from error


def _reload(service: Service) -> None:
    try:
        service.load(Settings())
    except Exception as error:
        metrics.RELOADS.labels("kept").inc()
        logger.error("models kept", extra={"cause": str(error), **_loaded(service)})
    else:
        metrics.show_models(service.catalog)
        metrics.RELOADS.labels("swapped").inc()
        logger.info("models swapped", extra=_loaded(service))


def _loaded(service: Service) -> dict[str, object]:
    models = service.catalog.models
    return {
        "default_model": service.catalog.default,
        "models": {
            name: f"{m.identity.version} on {m.session.provider}" for name, m in models.items()
        },
    }
