"""An exam's outcome as DICOM files. Call these while the exam is still open."""

from pydicom import Dataset

from app.errors import NeedsDicom
from app.inference.manifest import Manifest
from app.pacs.key_image import key_image
from app.pacs.structured_report import result_report
from app.pipeline import Outcome


def report(outcome: Outcome, manifest: Manifest) -> bytes:
    """The Structured Report."""
    return result_report(outcome.result, manifest, _source(outcome))


def dicom_results(outcome: Outcome, manifest: Manifest) -> tuple[bytes, bytes]:
    """The Structured Report and the key image."""
    result, source = outcome.result, _source(outcome)
    picture = outcome.picture(result.key_series, result.series[result.key_series].key_slice)
    return result_report(result, manifest, source), key_image(result, manifest, source, picture)


def _source(outcome: Outcome) -> Dataset:
    """The header of the key slice."""
    index = outcome.result.key_series
    key_slice = outcome.series[index].series.slices[outcome.result.series[index].key_slice]
    if key_slice.header is None:
        raise NeedsDicom("A picture belongs to no study. Send DICOM alone, or ask for JSON.")
    source = key_slice.header()
    uids = [source.get(f"{level}InstanceUID") for level in ("Study", "Series", "SOP")]
    if not all(uid and isinstance(uid, str) for uid in uids):
        raise NeedsDicom(
            "The DICOM file has no valid study, series or instance UID, so a result cannot be "
            "filed with it. Export it again with its UIDs, or ask for JSON."
        )
    return source
