"""Writes the whole log as CSV or JSON Lines."""

import csv
import json
from typing import TextIO

from app.audit.chain import COLUMNS, walk
from app.audit.database import Database

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_PAYLOAD = COLUMNS.index("payload")


def write_csv(database: Database, out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    for row in walk(database):
        cells = list(row)
        # Spreadsheets in many locales start a new cell at a semicolon. This is the same JSON.
        cells[_PAYLOAD] = cells[_PAYLOAD].replace(";", "\\u003b")
        writer.writerow(map(_as_text, cells))


def write_json_lines(database: Database, out: TextIO) -> None:
    for row in walk(database):
        fields = dict(zip(COLUMNS, row, strict=True))
        payload = fields.pop("payload")  # already JSON, and most of the line
        out.write(f'{json.dumps(fields)[:-1]}, "payload": {payload}}}\n')


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
