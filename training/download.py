"""Fetches the SARTAJ data set, which several of the papers use."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from training.errors import DataError

SARTAJ_URL = "https://github.com/SartajBhuvaji/Brain-Tumor-Classification-DataSet"
SARTAJ_COMMIT = "3ea9f4eae54c67e5bddbf6f7a73582967a5f5f79"


def sartaj() -> Path:
    """The folder that holds it, cloned on first use."""
    return clone(SARTAJ_URL, SARTAJ_COMMIT, user_cache_path("brainslice") / "sartaj")


def clone(url: str, commit: str, root: Path) -> Path:
    """The repository's files at exactly that commit. A clone that fails leaves nothing behind."""
    folder = root / commit
    if folder.exists():
        return folder
    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=root) as scratch:
        part = Path(scratch, "clone")
        environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        try:
            for arguments in (
                ["clone", "--no-checkout", "--", url, str(part)],
                ["-C", str(part), "checkout", "--quiet", "--detach", commit],
            ):
                subprocess.run(["git", *arguments], check=True, env=environment)
        except (OSError, subprocess.CalledProcessError) as error:
            raise DataError(
                f"Could not clone {url} at commit {commit}. Check that git is installed and the "
                "network is up, or fetch the data yourself and pass --data."
            ) from error
        part.rename(folder)
    return folder
