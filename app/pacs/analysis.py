"""From the series that Orthanc holds to the objects that answer them."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO

from PIL import Image

from app.errors import NotBrainMR, UnsuitableSeries
from app.imaging.model import Skipped
from app.imaging.suitability import unsuitable
from app.inference.manifest import Manifest
from app.inference.result import Result
from app.inference.verdict import withhold
from app.pacs import wording
from app.pacs.key_image import key_image
from app.pacs.orthanc import Orthanc, StoredSeries
from app.pacs.peer import PeerError
from app.pacs.service import Refused, Service
from app.pacs.structured_report import result_report
from app.pacs.ticket import Kind, Predecessor


@dataclass(frozen=True, slots=True)
class Selection:
    """A study's instances that are worth sending, and its series that are not."""

    instances: list[str]
    left_out: list[Skipped]


def select(orthanc: Orthanc, series: Sequence[StoredSeries]) -> Selection:
    selection = Selection([], [])
    for each in series:
        if reason := _unsuitable(orthanc, each):
            selection.left_out.append(
                replace(reason, series_uid=each.uid, files=len(each.instances))
            )
        else:
            selection.instances.extend(each.instances)
    return selection


def score(
    orthanc: Orthanc, service: Service, selection: Selection, replaces: str | None
) -> tuple[Result, Manifest]:
    """The result as a PACS should see it, and its model. Raises Refused."""
    if not selection.instances:
        brain_mr = any(each.code == UnsuitableSeries.code for each in selection.left_out)
        code = UnsuitableSeries.code if brain_mr else NotBrainMR.code
        found = ", ".join(sorted({each.detail for each in selection.left_out}))
        raise Refused(code, f"It holds no structural MR of the brain. Its series are: {found}.")
    model = service.default_model()
    try:
        result = service.classify(map(orthanc.download, selection.instances), model, replaces)
    except Refused as refusal:
        if replaces and refusal.code in ("unknown_prediction", "invalid_request"):
            # The service has a new log since. The report still names the one it replaces.
            return score(orthanc, service, selection, None)
        raise
    result.skipped += selection.left_out
    if result.finding == "negative" and wording.only_images(result):
        # In a PACS, a negative reads as "this study is clear".
        result = withhold(result, "incomplete_series")
        result.series = [withhold(series, "incomplete_series") for series in result.series]
    return result, model


def objects(
    orthanc: Orthanc,
    selection: Selection,
    result: Result,
    model: Manifest,
    replaces: Sequence[Predecessor],
    series_uid: str,
) -> dict[Kind, bytes]:
    series = result.series[result.key_series]
    uid = series.slices[series.key_slice].instance_uid
    found = set(orthanc.find("Instance", uid) if uid else []) & set(selection.instances)
    source = orthanc.header(found.pop() if found else selection.instances[0])
    picture = Image.open(BytesIO(base64.b64decode(str(result.overlay).partition(",")[2])))
    return {
        "report": result_report(result, model, source, replaces=replaces, series_uid=series_uid),
        "key_image": key_image(result, model, source, picture),
    }


def _unsuitable(orthanc: Orthanc, series: StoredSeries) -> Skipped | None:
    """Three files must agree, because a good series may carry a localizer or two."""
    count, reason = len(series.instances), None
    for index in {0, count // 2, count - 1}:
        try:
            reason = unsuitable(orthanc.header(series.instances[index]))
        except PeerError:
            raise
        except Exception:  # pydicom raises almost anything. The service will name the fault.
            return None
        if reason is None:
            break
    return reason
