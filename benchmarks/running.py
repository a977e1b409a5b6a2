"""Starts brainslice or a peer, and measures it from outside."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from tests.api.load import send

ROOT = Path(__file__).parents[1]
OURS = "app.cli serve --port {port}"


@dataclass(frozen=True)
class Running:
    port: int
    process: psutil.Process
    start_s: float
    """Until its first answer."""

    def ask(self, requests: Iterable[bytes], clients: int = 1) -> list[Any]:
        replies: list[Any] = send(self.port, requests, clients)
        if failed := [reply for reply in replies if reply.status != 200]:
            raise RuntimeError(f"A request failed: {failed[0].body!r}")
        return replies

    def load(self, requests: list[bytes], clients: int, seconds: float) -> list[Any]:
        end = time.perf_counter() + seconds
        return self.ask(takewhile(lambda _: time.perf_counter() < end, cycle(requests)), clients)

    def per_second(self, requests: list[bytes], seconds: float) -> float:
        started = time.perf_counter()
        return len(self.load(requests, 8, seconds)) / (time.perf_counter() - started)

    def suspend(self) -> None:
        """So that its polling takes nothing from another server's turn."""
        for one in self._family():
            one.suspend()

    @contextmanager
    def resumed(self) -> Iterator[None]:
        for one in self._family():
            one.resume()
        yield
        self.suspend()

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    @contextmanager
    def memory(self) -> Iterator[list[float]]:
        """Samples of all its processes' megabytes, with shared pages counted once."""
        samples: list[float] = []
        done = threading.Event()

        def watch() -> None:
            while not done.wait(0.05):
                samples.append(sum(one.memory_full_info().pss for one in self._family()) / 1e6)

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield samples
        finally:
            done.set()
            watcher.join()


@contextmanager
def environment(model: str) -> Iterator[dict[str, str]]:
    """One model, and a new SQLite log on the checkout's disk, where a commit has its real cost."""
    with TemporaryDirectory(dir=ROOT, prefix=".bench") as folder:
        log = f"sqlite:///{folder}/log.db"
        yield os.environ | {"BRAINSLICE_MODELS": model, "BRAINSLICE_DATABASE_URL": log}


@contextmanager
def running(command: str, model: str, first: bytes, prefix: str = "") -> Iterator[Running]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [*prefix.split(), sys.executable, "-m", *command.format(port=port).split()]
    with environment(model) as settings:
        started, quiet = time.perf_counter(), subprocess.DEVNULL
        process = psutil.Popen(words, cwd=ROOT, env=settings, stdout=quiet, stderr=quiet)
        try:
            while not send(port, [first], 1):
                if process.poll() is not None:
                    raise RuntimeError(f"It did not start: {' '.join(words)}")
                time.sleep(0.02)
            yield Running(port, process, time.perf_counter() - started)
        finally:
            with suppress(psutil.NoSuchProcess):
                for one in [*process.children(recursive=True), process]:
                    one.kill()
            process.wait()
