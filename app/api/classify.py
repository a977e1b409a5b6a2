"""POST /v1/classify."""

import io
import re
import time
import zipfile
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app import errors
from app.api import metrics, problems
from app.api.calls import call_of, service_of
from app.api.exams import ExamQueue
from app.api.predictions import ID_PATTERN
from app.api.uploads import Upload
from app.api.viewer import Answer, with_viewer
from app.inference.manifest import Manifest
from app.inference.result import Result
from app.pipeline import Outcome
from app.service import Order, result_json

router = APIRouter(tags=["classify"])

JSON, DICOM, ZIP = "application/json", "application/dicom", "application/zip"

_BINARY = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": {"type": "array", "minItems": 1, "items": _BINARY}},
}
_BODY = {
    "required": True,
    "description": "DICOM, PNG, JPEG or TIFF files of one exam, or zips of them.",
    "content": {
        "multipart/form-data": {"schema": _FORM},
        "application/octet-stream": {"schema": _BINARY},
    },
}
_RESPONSES = {
    200: {
        "description": "The result. For DICOM input, `Accept` can ask for a Structured Report, or "
        "for a zip of `result.json`, `report.dcm` and `key_image.dcm`.",
        "content": {DICOM: {"schema": _BINARY}, ZIP: {"schema": _BINARY}},
    },
    **problems.documented(
        errors.UnknownModel,
        errors.UnknownPrediction,
        errors.NeedsDicom,
        errors.UploadStalled,
        errors.TooLarge,
        errors.UnsupportedFormat,
        errors.Unreadable,
        errors.NotBrainMR,
        errors.UnsuitableSeries,
        errors.SeveralStudies,
        errors.SeveralPatients,
        errors.InvalidRequest,
        errors.Overloaded,
    ),
}


@router.post(
    "/v1/classify",
    summary="Classify one exam",
    response_model=Answer,
    responses=_RESPONSES,
    openapi_extra={"requestBody": _BODY},
)
async def classify(
    request: Request,
    model: Annotated[str | None, Query(description="A name from `/v1/models`.")] = None,
    explain: Annotated[bool, Query(description="Add the key slice, marked, as `overlay`.")] = False,
    viewer: Annotated[
        bool, Query(description="Add every slice, its heat map and the report to a JSON answer.")
    ] = False,
    replaces: Annotated[
        str | None,
        Query(pattern=ID_PATTERN, description="The `id` of an earlier result for the same study."),
    ] = None,
) -> Response:
    """One request is one image, series or study. The result is in the log before it is returned."""
    service, call = service_of(request), call_of(request.scope)
    queue: ExamQueue = request.app.state.queue
    service.catalog.get(model)  # refuse an unknown model before the upload, not after it
    media_type = _preferred(request.headers.get("accept", ""))

    def present(outcome: Outcome, manifest: Manifest) -> tuple[Result, bytes]:
        if viewer and media_type == JSON:
            return outcome.result, result_json(with_viewer(outcome, manifest, service.workers))
        return outcome.result, _RENDERERS[media_type](outcome, manifest)

    def work() -> tuple[Result, bytes]:
        seconds["queue"] = time.perf_counter() - uploaded
        return service.classify(order, present, seconds)

    with Upload(request.app.state.settings) as upload:
        started = time.perf_counter()
        files = await upload.receive(request)
        uploaded = time.perf_counter()
        seconds = {"upload": uploaded - started}
        order = Order(files, model, explain, replaces, call.key_name, call.id)
        result, body = await queue.run(work, upload.large)

    call.prediction_id = result.id
    metrics.count_result(result, seconds)
    headers = {"Content-Location": f"/v1/predictions/{result.id}"}
    if media_type != JSON:
        suffix = "zip" if media_type == ZIP else "dcm"
        headers["Content-Disposition"] = f'attachment; filename="{result.id}.{suffix}"'
    return Response(body, headers=headers, media_type=media_type)


@lru_cache(16)
def _preferred(accept: str) -> str:
    """The best of our types that Accept names; JSON if it names none."""
    weights = {}
    for item in accept.lower().split(","):
        weight = re.search(r";\s*q=([01](?:\.\d*)?)", item)
        weights[item.partition(";")[0].strip()] = float(weight[1]) if weight else 1.0
    named = [name for name, weight in weights.items() if name in _RENDERERS and weight > 0]
    return max(named, key=weights.__getitem__, default=JSON)


def _as_json(outcome: Outcome, _: Manifest) -> bytes:
    return result_json(outcome.result)


def _as_report(outcome: Outcome, manifest: Manifest) -> bytes:
    from app.pacs.results import report  # highdicom is slow to import

    return report(outcome, manifest)


def _as_zip(outcome: Outcome, manifest: Manifest) -> bytes:
    from app.pacs.results import dicom_results

    report, key_image = dicom_results(outcome, manifest)
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("result.json", _as_json(outcome, manifest))
        archive.writestr("report.dcm", report)
        archive.writestr("key_image.dcm", key_image)
    return body.getvalue()


_RENDERERS: dict[str, Callable[[Outcome, Manifest], bytes]] = {
    JSON: _as_json,
    DICOM: _as_report,
    ZIP: _as_zip,
}
