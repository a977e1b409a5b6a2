"""Reads and validates result objects as their receivers would."""

import subprocess
from io import BytesIO

from pydicom import dcmread


def read(encoded):
    return dcmread(BytesIO(encoded))


def items(container):
    for item in container.get("ContentSequence", []):
        yield item
        yield from items(item)


def named(report, meaning):
    return [
        item for item in items(report) if item.ConceptNameCodeSequence[0].CodeMeaning == meaning
    ]


def texts(report, meaning):
    return [item.TextValue for item in named(report, meaning)]


def codes(report, meaning):
    return [item.ConceptCodeSequence[0].CodeValue for item in named(report, meaning)]


def conclusion(report):
    (text,) = texts(report, "Conclusion")
    return text


def validator_errors(program, path):
    run = subprocess.run([program("dciodvfy"), path], capture_output=True, errors="replace")
    lines = (run.stdout + run.stderr).splitlines()
    assert {"EnhancedSR", "SCImage"} & set(lines), lines
    return [line for line in lines if line.startswith("Error") or " - Error" in line]


def as_html(program, path):
    run = subprocess.run([program("dsr2html"), path], capture_output=True, errors="replace")
    assert run.returncode == 0, run.stderr
    assert not [line for line in run.stderr.splitlines() if line.startswith("E:")]
    return run.stdout


def replaced(report):
    return [
        series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        for study in report.get("PredecessorDocumentsSequence", [])
        for series in study.ReferencedSeriesSequence
    ]
