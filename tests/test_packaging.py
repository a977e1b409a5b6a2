"""The wheel, installed outside the checkout with its own dependencies and nothing else."""

import json
import re
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests import servers

SAMPLE = servers.ROOT / "app/web/static/sample.png"


def dependencies(package, extras=(), seen=None):
    """Every installed distribution that `package` needs, by name."""
    seen = {} if seen is None else seen
    for needed in map(Requirement, package.requires or []):
        if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in ("", *extras)):
            key = (needed.name, frozenset(needed.extras))
            if key not in seen:
                seen[key] = distribution(needed.name)
                dependencies(seen[key], needed.extras, seen)
    return list(seen.values())


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new virtual environment. Its dependencies are links, which spares a download."""
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", folder]
    subprocess.run([*build, servers.ROOT], check=True, capture_output=True)
    venv.create(folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install"]
    subprocess.run([*pip, "--no-deps", "--no-index", *folder.glob("*.whl")], check=True)

    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for package in dependencies(PathDistribution(next(site.glob("brainslice-*.dist-info")))):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(package.locate_file(name))
    return folder


@pytest.fixture
def installed(environment, tmp_path, monkeypatch):
    monkeypatch.setattr(servers, "COMMAND", [environment / "bin/brainslice"])
    with servers.Server(tmp_path) as server:
        del server.env["PYTHONPATH"]
        yield server


def test_it_runs_apart_from_the_checkout_and_from_torch(environment, installed):
    script = (
        "import importlib.util, app.pacs.bridge, app.pacs.results;"
        "print(app.__file__, importlib.util.find_spec('torch'))"
    )
    python = [environment / "bin/python", "-c", script]
    printed = subprocess.check_output(python, cwd=installed.folder, env=installed.env, text=True)
    assert printed.startswith(str(environment)) and printed.endswith(" None\n")


def test_it_serves_and_classifies_with_the_bundled_models(installed):
    client = installed.start().client
    listed = client.get("/v1/models").json()
    assert listed["default"] == "locus"
    assert "mcnn2" in [model["name"] for model in listed["models"]]
    assert client.get("/").status_code == client.get("/docs").status_code == 200

    served = client.post("/v1/classify", content=SAMPLE.read_bytes()).raise_for_status().json()
    bundled = json.loads((servers.ROOT / "models/locus/manifest.json").read_text())
    assert served["model"]["sha256"] == bundled["files"]["model.onnx"]
    classified = json.loads(installed.run("classify", "--json", SAMPLE).stdout)
    assert classified["probabilities"] == pytest.approx(served["probabilities"], abs=1e-4)


def test_the_readmes_examples_clear_the_sample(environment, installed, program):
    program("curl")
    script = re.findall(r"```sh\n(.*?)```", (servers.ROOT / "README.md").read_text(), re.DOTALL)[1]
    script = script.replace("http://127.0.0.1:8000", installed.start().url)
    printed = subprocess.check_output(
        ["bash", "-ec", script.replace(".venv", str(environment))],
        cwd=servers.ROOT,
        env=installed.env | {"no_proxy": "127.0.0.1"},
        text=True,
    )
    assert '"label":"no_tumor"' in printed
    assert "sample.png: no_tumor" in printed
