import csv
import io
import json

from app.audit import chain, export, records
from tests.audit.filling import fill, made_up

NOTE = '=HYPERLINK("x");=1+1,\n@größer \u2028 腫瘍'


def exported(write, database):
    out = io.StringIO(newline="")
    write(database, out)
    return out.getvalue()


def test_no_cell_starts_a_formula_whichever_separator_a_spreadsheet_expects(database, log):
    log.append(records.review(made_up(0).id, "=1+1", NOTE, "@admin"))
    log.append(made_up(1)._replace(label="-2+3", model="+x"))
    text = exported(export.write_csv, database)
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    review = next(csv.DictReader(io.StringIO(text, newline="")))
    assert review["label"] == "'=1+1"
    assert json.loads(review["payload"])["note"] == NOTE


def test_json_lines_hold_every_record_unchanged(database, log):
    fill(database, 500)
    log.append(records.review(made_up(0).id, "=1+1", NOTE, None))
    lines = [json.loads(line) for line in exported(export.write_json_lines, database).splitlines()]
    assert [line["seq"] for line in lines] == list(range(1, 502))
    assert lines[-1]["payload"] == {"label": "=1+1", "note": NOTE}
    assert lines[-1]["hash"] == chain.verify(database).hash
