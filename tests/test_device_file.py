"""The pages under docs/device, held against the tests and the product."""

import ast
import json
import re
import subprocess
import sys
import tomllib

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from app import __version__
from app.inference.catalog import discover
from tests.servers import ROOT
from tests.test_packaging import environment  # noqa: F401

DEVICE = ROOT / "docs" / "device"
HAZARDS = [
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in (DEVICE / "hazards.md").read_text().splitlines()
    if line.startswith("|") and not line.startswith(("| No.", "|---"))
]


def exists(name):
    file, _, function = name.partition("::")
    path = ROOT / "tests" / file
    body = ast.parse(path.read_text()).body if path.is_file() else []
    defined = [node.name for node in body if isinstance(node, ast.FunctionDef)]
    return function.startswith("test_") and function in defined


def test_a_missing_test_would_be_noticed():
    assert HAZARDS
    assert exists("test_device_file.py::test_a_missing_test_would_be_noticed")
    assert not exists("test_device_file.py::test_a_missing_test")
    assert not exists("test_device_file.py::exists")
    assert not exists("test_gone.py::test_a_missing_test_would_be_noticed")


@pytest.mark.parametrize("row", HAZARDS, ids=lambda row: row[0])
def test_each_hazard_names_tests_that_exist(row):
    _, hazard, control, tests, remaining = row
    assert hazard and control and remaining
    assert [name for name in tests.split("<br>") if not exists(name.strip("`"))] == []


def test_the_figures_that_guard_a_change_are_ones_that_are_measured():
    table = re.findall(r"^\| (`.*?) \|", (DEVICE / "model-changes.md").read_text(), re.MULTILINE)
    named = set(re.findall(r"`(\w+)`", " ".join(table)))
    assert named and named <= set(
        re.findall(r'"(\w+)"', (ROOT / "training/metrics.py").read_text())
    )


@pytest.fixture(scope="module")
def bill(environment):  # noqa: F811
    command = [sys.executable, "-m", "tools.sbom", environment]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def components(bill, kind):
    return {canonicalize_name(c["name"]): c for c in bill["components"] if c["type"] == kind}


def test_the_bill_is_cyclonedx_and_lists_the_service_and_its_models(bill):
    models = components(bill, "machine-learning-model")
    added = json.dumps(bill | {"components": list(models.values())})  # the tool checked the rest
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(added) is None
    assert bill["metadata"]["component"]["version"] == __version__
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    libraries = components(bill, "library").keys()
    assert needed | {"starlette"} <= libraries and not {"torch", "pytest"} & libraries
    hashes = {name: model["hashes"][0]["content"] for name, model in models.items()}
    assert hashes and hashes == {name: found[1].sha256 for name, found in discover(None).items()}


def test_every_package_has_a_licence_and_the_page_names_those_with_copyleft(bill):
    copyleft = set()
    for name, library in components(bill, "library").items():
        assert library.get("licenses") or library.get("evidence", {}).get("licenses"), name
        for entry in library.get("licenses", []):
            stated = entry.get("expression") or entry["license"].get(
                "id", entry["license"].get("name")
            )
            if re.search("GPL|MPL", stated):
                copyleft.add(name)
    section = (DEVICE / "sbom.md").read_text().partition("## Licences")[2]
    assert copyleft == set(re.findall(r"`([\w-]+)`", section))
