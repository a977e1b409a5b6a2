"""The Dockerfile, the Compose stack and the Kubernetes manifests, as far as no engine is needed."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml
from kubernetes_validate import utils as kubernetes

from tests.pacs.peers import Pacs, Program, free_port, storescu
from tests.pacs.reading import conclusion
from tests.pacs.studies import POSITIVE, brain
from tests.servers import COMMAND, ROOT, Server, wait_for

TOOLS = Path(sys.executable).parent
DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def succeeds(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT} | options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_hadolint_passes_the_dockerfile():
    succeeds(TOOLS / "hadolint", "Dockerfile")


def test_the_dockerfile_copies_only_what_exists_and_is_let_in():
    allowed = (ROOT / ".dockerignore").read_text().split()
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines()]
    copies = [words for words in lines if words[:1] == ["COPY"] and "--from" not in words[1]]
    assert copies
    for source in (source.rstrip("/") for words in copies for source in words[1:-1]):
        assert (ROOT / source).exists() and f"!{source}" in allowed


def test_the_compose_file_matches_its_schema():
    succeeds(TOOLS / "check-jsonschema", "--builtin-schema", "compose-spec", "docker-compose.yml")


def test_compose_publishes_on_loopback_and_holds_no_password():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert len(ports) == 4
    assert all(port.startswith("127.0.0.1:") or ":-127.0.0.1}:" in port for port in ports)
    assert "ports" not in SERVICES["postgres"]
    names = {name for service in SERVICES.values() for name in service.get("environment", {})}
    assert not [name for name in names if name.endswith(("PASSWORD", "API_KEY"))]
    assert [name for name, service in SERVICES.items() if "profiles" in service] == ["service-gpu"]


def test_the_stack_from_its_own_scripts_and_configuration(tmp_path, program, toy_models):
    """What `docker compose up` runs, as plain processes and with SQLite for its log."""
    program("Orthanc")
    secrets, http_port, dicom_port = tmp_path / "secrets", free_port(), free_port()
    for name in ("postgres", "orthanc", "bridge"):
        (secrets / name).mkdir(parents=True)

    with Pacs(tmp_path / "pacs", program) as pacs, Server(tmp_path, toy_models) as service:
        env = service.env | {
            "PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}",
            "SECRETS": str(secrets),
            "OWNER": str(os.getuid()),
            "ORTHANC": f"127.0.0.1:{http_port}",
            "ORTHANC_HTTP_PORT": str(http_port),
            "ORTHANC_DICOM_PORT": str(dicom_port),
            "ORTHANC_STABLE_S": "1",
            "PACS_HOST": "127.0.0.1",
            "PACS_PORT": str(pacs.port),
        }

        def set_up():
            for script in ("passwords.sh", "bridge-key.sh"):
                succeeds("sh", DEPLOY / "scripts" / script, env=env, cwd=tmp_path)
            return {path: path.read_text() for path in secrets.glob("*/*")}

        made = set_up()
        assert set_up() == made, "a second start keeps the secrets"
        assert {path.stat().st_mode & 0o777 for path in made} == {0o600}
        assert made[secrets / "postgres/password"] != made[secrets / "orthanc/password"]

        service.start()
        assert service.client.get("/v1/models").status_code == 401
        succeeds(sys.executable, DEPLOY / "scripts/healthcheck.py", str(service.port))

        start = ["sh", DEPLOY / "orthanc/start.sh"]
        orthanc = Program(tmp_path / "orthanc", start, [http_port], env)
        bridge_env = env | {"BRAINSLICE_SERVICE_URL": service.url, "BRAINSLICE_PACS": "pacs"}
        with orthanc, Program(secrets / "bridge", [*COMMAND, "bridge"], env=bridge_env):
            for auth in (None, ("orthanc", "orthanc"), ("brainslice", "")):
                url = f"http://127.0.0.1:{http_port}/studies"
                assert httpx.get(url, auth=auth, trust_env=False).status_code == 401

            def send(images, calling="PACS", called="BRAINSLICE"):
                return storescu(program, dicom_port, images, "-aet", calling, "-aec", called)

            images = brain(tumor=True)
            assert not send(images[:1], calling="STRANGER")
            assert not send(images[:1], called="OTHER")
            assert send(images)
            wait_for(lambda: pacs.received(images, "OT"))
            assert [conclusion(each) for each in pacs.received(images)] == [POSITIVE]

        orthanc.env = env | {"PACS_HOST": "127.0.0.2"}
        with orthanc:
            assert not send(images[:1]), "the right AE titles from the wrong address"


def test_orthanc_does_not_start_without_a_password(tmp_path):
    (tmp_path / "orthanc").mkdir()
    (tmp_path / "orthanc/password").touch()
    env = os.environ | {"SECRETS": str(tmp_path)}
    start = ["sh", DEPLOY / "orthanc/start.sh"]
    done = subprocess.run(start, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode and "is empty" in done.stderr


def test_the_kubernetes_manifests_match_their_schemas():
    folder = DEPLOY / "kubernetes"
    names = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    assert {*names, "kustomization.yaml"} == {path.name for path in folder.iterdir()}
    for name in names:
        manifest = yaml.safe_load((folder / name).read_text())
        kubernetes.validate(manifest, kubernetes.latest_version(), strict=True)
        manifest["spec"]["misspelt"] = 1
        with pytest.raises(kubernetes.ValidationError):
            kubernetes.validate(manifest, kubernetes.latest_version(), strict=True)
