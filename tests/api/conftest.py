import pytest

from tests.databases import database_url, postgres  # noqa: F401
from tests.servers import serve


@pytest.fixture(scope="session")
def server(tmp_path_factory, toy_models):
    """Shared, with default settings and no keys."""
    with serve(tmp_path_factory.mktemp("server"), toy_models) as running:
        yield running


@pytest.fixture
def client(server):
    return server.client
