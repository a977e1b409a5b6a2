from contextlib import closing

import pytest

from app.audit.database import Database
from app.audit.log import Log
from tests.databases import database_url, postgres  # noqa: F401


@pytest.fixture
def database(database_url):  # noqa: F811
    with closing(Database(database_url)) as opened:
        yield opened


@pytest.fixture
def log(database):
    return Log(database)
