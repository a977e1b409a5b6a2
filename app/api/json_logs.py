"""One JSON object a line on standard error, with no text that could come from a scan."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

from app.audit.records import timestamp

_TRUSTED = ("app.", "uvicorn.")
_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "color_message"}


class JsonFormatter(logging.Formatter):
    """Libraries quote header values in their messages, and exceptions quote anything.

    Of those, only the place in the code is kept.
    """

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": timestamp(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
        }
        if record.name.startswith(_TRUSTED):
            line["message"] = record.getMessage().strip()
            line |= {k: v for k, v in vars(record).items() if k not in _NOT_EXTRA and v is not None}
        else:
            line["message"] = f"{record.name} logged at {record.filename}:{record.lineno}"
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = type(error).__name__
            line["stack"] = [
                f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(line, default=str)


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(lambda r: r.name.startswith(_TRUSTED) or r.levelno >= logging.ERROR)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("app").setLevel(logging.INFO)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk must not turn each line into a traceback
