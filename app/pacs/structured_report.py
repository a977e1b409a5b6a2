"""The Structured Report: TID 1500 in an Enhanced SR, the class that most archives accept."""

from collections.abc import Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import EnhancedSRStorage, MRImageStorage

from app import __version__
from app.imaging.model import Skipped
from app.inference.manifest import Manifest
from app.inference.result import UNTYPED, Result
from app.pacs import MANUFACTURER, wording
from app.pacs.filing import anonymous, derived_uid, file_with, identity
from app.pacs.ticket import Predecessor

_SERIES_NUMBER = 9901
_LOCAL_SCHEME = "99BRAINSLICE"

_NEOPLASM = Code("108369006", "SCT", "Neoplasm")
_PRESENCE = {
    "positive": Code("52101004", "SCT", "Present"),
    "negative": Code("272519000", "SCT", "Absent"),
}
_UNDETERMINED = Code("373068000", "SCT", "Undetermined")
_BRAIN = Code("12738006", "SCT", "Brain")
_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
_NO_UNITS = Code("1", "UCUM", "no units")
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_CONCLUSION = Code("121077", "DCM", "Conclusion")
_COMMENT = Code("121106", "DCM", "Comment")
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_ANALYSED = Code("analysed", _LOCAL_SCHEME, "Analysed")
_LEFT_OUT = Code("left_out", _LOCAL_SCHEME, "Left out")


def result_report(
    result: Result,
    manifest: Manifest,
    source: Dataset,
    *,
    replaces: Sequence[Predecessor] = (),
    series_uid: str | None = None,
) -> bytes:
    """The report of `result`. `source` is the header of its key slice."""
    presence = _PRESENCE.get(result.finding or "", _UNDETERMINED)
    group = sr.MeasurementsAndQualitativeEvaluations(
        _tracking(result.id),
        finding_type=_finding(result, manifest),
        finding_sites=[sr.FindingSite(_BRAIN)],
        algorithm_id=sr.AlgorithmIdentification(
            result.model.name, result.model.version, [f"SHA-256 {result.model.sha256}"]
        ),
        measurements=_probabilities(result),
        qualitative_evaluations=[sr.QualitativeEvaluation(_NEOPLASM, presence)],
        source_images=_key_slice(result, source),
    )
    statements = [
        (_CONCLUSION, wording.conclusion(result, manifest)),
        (_COMMENT, wording.LIMITS),
        *((_ANALYSED, wording.analysed(each, manifest)) for each in result.series),
        *((_LEFT_OUT, wording.skipped(each)) for each in result.skipped),
    ]
    if manifest.caution:
        statements.append((_COMMENT, manifest.caution))
    if result.replaces:
        statements.append((_COMMENT, f"Replaces result {result.replaces}."))
    document = _document(result.id, group, statements, source, replaces)
    if series_uid:
        document.SeriesInstanceUID = series_uid
    return file_with(source, document)


def not_analysed_report(
    report_id: str,
    cause: str,
    skipped: Sequence[Skipped],
    source: Dataset,
    *,
    replaces: Sequence[Predecessor] = (),
) -> bytes:
    """The report of a study that got no result. `source` is the header of any of its files."""
    group = sr.MeasurementsAndQualitativeEvaluations(
        _tracking(report_id),
        algorithm_id=sr.AlgorithmIdentification(MANUFACTURER, __version__),
        qualitative_evaluations=[sr.QualitativeEvaluation(_NEOPLASM, _UNDETERMINED)],
    )
    statements = [
        (_CONCLUSION, wording.not_analysed(cause)),
        *((_LEFT_OUT, wording.skipped(each)) for each in skipped),
    ]
    document = _document(report_id, group, statements, source, replaces)
    del document.CurrentRequestedProcedureEvidenceSequence  # No image was the basis of anything.
    return file_with(source, document)


def _document(
    report_id: str,
    group: sr.MeasurementsAndQualitativeEvaluations,
    statements: list[tuple[Code, str]],
    source: Dataset,
    replaces: Sequence[Predecessor],
) -> sr.EnhancedSR:
    statements = [
        *statements,
        *((_COMMENT, f"Replaces report {each.instance_uid}.") for each in replaces),
        (_COMMENT, wording.RESEARCH_USE),
    ]
    evaluations = sr.ContainerContentItem(
        _EVALUATIONS, is_content_continuous=False, relationship_type="CONTAINS"
    )
    evaluations.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(name, text, "CONTAINS") for name, text in statements]
    )
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("device"), MANUFACTURER)
    observer = sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device))
    root = sr.MeasurementReport(observer, _PROCEDURE, [group])[0]
    root.ContentSequence.append(evaluations)

    document = sr.EnhancedSR(
        evidence=[anonymous(source)],
        content=root,
        is_complete=True,
        previous_versions=[_reference(each, source) for each in replaces] or None,
        **identity("report", report_id, _SERIES_NUMBER),
    )
    evidence = document.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0]
    evidence.ReferencedSOPSequence[0].ReferencedSOPClassUID = _sop_class(source)
    return document


def _key_slice(result: Result, source: Dataset) -> list[sr.SourceImageForMeasurementGroup]:
    series = result.series[result.key_series]
    key = series.slices[series.key_slice]
    if key.instance_uid is None:
        return []
    frames = None if source.get("NumberOfFrames") in (None, "", 1) else [key.frame]
    return [sr.SourceImageForMeasurementGroup(_sop_class(source), source.SOPInstanceUID, frames)]


def _sop_class(source: Dataset) -> str:
    return str(source.get("SOPClassUID") or MRImageStorage)


def _reference(report: Predecessor, source: Dataset) -> Dataset:
    reference = Dataset()
    reference.StudyInstanceUID = source.StudyInstanceUID
    reference.SeriesInstanceUID = report.series_uid
    reference.SOPInstanceUID = report.instance_uid
    reference.SOPClassUID = EnhancedSRStorage
    return reference


def _tracking(result_id: str) -> sr.TrackingIdentifier:
    """Names the record in the log that the report came from."""
    return sr.TrackingIdentifier(derived_uid(result_id, "finding"), result_id)


def _finding(result: Result, manifest: Manifest) -> Code | None:
    """Only a positive has one, so that a program which reads no further is not misled."""
    if result.finding != "positive":
        return None
    if code := manifest.codes.get(result.label):
        return Code(code.value, code.scheme, _short(code.meaning))
    if result.label == UNTYPED:
        return _NEOPLASM
    return _local(result.label, wording.class_name(result.label))


def _probabilities(result: Result) -> list[sr.Measurement]:
    named = {
        _local(f"p_{name}", f"Probability of {wording.class_name(name)}"): probability
        for name, probability in result.probabilities.items()
    }
    if result.tumor_probability is not None:
        named = {_local("p", "Probability of any tumour"): result.tumor_probability, **named}
    return [sr.Measurement(name, round(value, 4), _NO_UNITS) for name, value in named.items()]


def _local(value: str, meaning: str) -> Code:
    # A backslash would split a DICOM value in two.
    return Code(value.replace("\\", "/"), _LOCAL_SCHEME, _short(meaning))


def _short(meaning: str) -> str:
    return meaning.replace("\\", "/").encode()[:64].decode(errors="ignore")
