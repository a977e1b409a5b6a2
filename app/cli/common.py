"""What several commands share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from app.errors import BrainsliceError, LogUnavailable

if TYPE_CHECKING:
    from app.audit.log import Log


@contextmanager
def open_log() -> Iterator["Log"]:
    from app.audit.database import Database, cause
    from app.audit.log import Log
    from app.settings import Settings

    with closing(Database(Settings().database_url)) as database:
        try:
            yield Log(database)
        except LogUnavailable as error:
            raise BrainsliceError(
                f"The log at {database.location} is unavailable: {cause(error)}."
            ) from error
