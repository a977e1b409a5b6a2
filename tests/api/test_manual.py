"""The pages on the API, the log, operations and denoising, held against the product."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from app.api import metrics
from app.api.application import describe_routes
from app.errors import Refusal
from app.inference.result import Reason, Result
from app.pacs.settings import BridgeSettings
from app.settings import Settings
from tests import dicoms
from tests.api.calling import picture
from tests.pacs.studies import brain
from tests.servers import ROOT, serve


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def examples(name, language):
    found = re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
    assert found
    return "".join(found)


def test_the_commands_run(tmp_path, toy_models, program, postgres):
    program("curl")
    (tmp_path / "scan.png").write_bytes(picture(tumor=True))
    (tmp_path / "study.zip").write_bytes(dicoms.zipped(brain()))
    script = "".join(examples(name, "sh") for name in ("api", "log", "operations"))
    with serve(tmp_path, toy_models) as server:
        folders = [Path(sys.executable).parent, postgres.programs, os.environ["PATH"]]
        env = server.env | {
            "PATH": os.pathsep.join(map(str, folders)),
            "no_proxy": "127.0.0.1",
            "POSTGRESQL_URL": postgres.new_database(),
            "EMPTY_POSTGRESQL_URL": postgres.new_database(),
        }
        script = script.replace("http://127.0.0.1:8000", server.url)
        assert set(re.findall(r"https?://[^/]*", script)) == {server.url}
        command = ["bash", "-exo", "pipefail", "-c", script]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_denoising_example_runs():
    exec(examples("denoising", "python"), {})


METRICS = [each for each in vars(metrics).values() if hasattr(type(each), "describe")]


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("api", [f"`{error.code}`" for error in Refusal.__subclasses__()]),
        ("api", [f"`{term}`" for term in (*Result.model_fields, *get_args(Reason))]),
        ("api", list(describe_routes().openapi()["paths"])),
        ("operations", [f"`{field.upper()}`" for field in Settings.model_fields]),
        ("operations", [each.describe()[0].name.replace("brainslice_", "`") for each in METRICS]),
        ("pacs", [f"`{field.upper()}`" for field in BridgeSettings.model_fields]),
    ],
)
def test_nothing_is_left_out(name, terms):
    assert terms
    assert [term for term in terms if term not in page(name)] == []
