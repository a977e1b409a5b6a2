"""Starts and stops a real `brainslice serve`."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

COMMAND = [sys.executable, "-m", "app.cli"]
ROOT = Path(__file__).parents[1]


def wait_for(condition, seconds=60):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


class Server:
    """One installation in `folder`. Keyword arguments are settings, such as `max_files=3`."""

    def __init__(self, folder, models_dir=None, **settings):
        self.folder = Path(folder)
        self.temp = self.folder / "temp"
        self.temp.mkdir(parents=True, exist_ok=True)
        self.output = self.folder / "serve.log"
        defaults = {"database_url": f"sqlite:///{self.folder}/log.db", "models_dir": models_dir}
        ours = ("BRAINSLICE_", "ORT_")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
        self.env |= {"PYTHONPATH": str(ROOT), "TMPDIR": str(self.temp)}
        for name, value in (defaults | settings).items():
            if value is not None:
                self.env[f"BRAINSLICE_{name.upper()}"] = str(value)
        self.database_url = self.env.get("BRAINSLICE_DATABASE_URL")
        self.port = 0
        self.process = self.url = self.client = None

    def run(self, *arguments, check=True):
        """Runs a `brainslice` command with the same settings."""
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def start(self, *arguments, prefix=()):
        """Returns when it listens. A second start keeps the first one's port."""
        with self.output.open("a") as output:
            earlier = len(self.logged("listening"))
            self.process = subprocess.Popen(
                [*prefix, *COMMAND, "serve", "--port", str(self.port), *arguments],
                env=self.env,
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )

        def listening():
            assert self.process.poll() is None, self.output.read_text()
            return self.logged("listening")[earlier:]

        announced = httpx.URL(wait_for(listening, 180)[0]["url"])
        self.port = announced.port
        self.url = f"{announced.scheme}://127.0.0.1:{self.port}"
        self.client = self.client or httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        return self

    def logged(self, message):
        """The server's JSON log lines with this message."""
        lines = self.output.read_text().splitlines(keepends=True)
        mark = f'"message": "{message}"'
        return [json.loads(line) for line in lines if mark in line and line.endswith("}\n")]

    def kill(self):
        self.stop(signal.SIGKILL)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.client:
            self.client.close()
        if self.process:
            self.stop()


@contextmanager
def serve(folder, models_dir=None, **settings):
    with Server(folder, models_dir, **settings) as server:
        yield server.start()
