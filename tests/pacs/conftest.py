import pytest
from typer.testing import CliRunner

from app.pacs.commands import bridge
from tests.pacs.peers import Orthanc, Pacs, Site
from tests.servers import serve


@pytest.fixture(scope="session")
def service(tmp_path_factory, toy_models):
    with serve(tmp_path_factory.mktemp("service"), toy_models, threads=1) as server:
        yield server


@pytest.fixture
def site(tmp_path, program, service):
    with (
        Pacs(tmp_path / "pacs", program) as pacs,
        Orthanc(tmp_path / "orthanc", program, pacs) as orthanc,
    ):
        made = Site(tmp_path, orthanc, pacs, service)
        yield made
        made.log.database.close()


@pytest.fixture
def command(site, monkeypatch):
    """Runs `brainslice bridge ARGUMENTS` and returns what it printed."""
    monkeypatch.chdir(site.folder)

    def run(*arguments):
        env = {"BRAINSLICE_ORTHANC_URL": site.orthanc.url}
        return CliRunner().invoke(bridge, arguments, env=env, catch_exceptions=False).output

    return run
