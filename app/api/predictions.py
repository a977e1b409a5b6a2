"""Reading the log, and adding a reader's review to it."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import to_json

from app.api import problems
from app.api.calls import call_of, service_of
from app.audit import records, search
from app.errors import InvalidRequest, TooLarge, UnknownPrediction, UploadStalled
from app.inference.result import UNTYPED, ModelIdentity, Result

router = APIRouter(prefix="/v1/predictions", tags=["predictions"])

ID_PATTERN = r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"


def _restore_plus(text: str) -> str:
    """An unescaped `+01:00` reaches us with a space for its plus."""
    return f"{text[:-6]}+{text[-5:]}" if len(text) > 19 and text[-6] == " " else text


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the year is out of range") from None


Moment = Annotated[datetime, BeforeValidator(_restore_plus), AfterValidator(_in_utc)]
Name = Annotated[str, Field(max_length=256, pattern=r"^[^\x00]*$")]


class Search(BaseModel):
    since: Moment | None = Field(None, description="From this time on; UTC unless it says.")
    until: Moment | None = Field(None, description="Before this time.")
    model: Name | None = None
    finding: Literal["positive", "negative", "inconclusive", "refused"] | None = None
    label: Name | None = None
    study_uid: Name | None = None
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=ID_PATTERN, description="A page's `next_cursor`.")


class NewReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    label: Name = Field(description="One of the model's classes, `tumor` or `inconclusive`.")
    note: str | None = Field(
        None, max_length=2000, description="Kept for good, so leave out patient details."
    )


class Review(NewReview):
    id: str
    created_at: datetime
    prediction_id: str
    key_name: str | None


class _Logged(records.Receipt):
    key_name: str | None
    seq: int = Field(description="The record's place in the chain.")
    hash: str
    reviews: list[Review] = Field(description="Oldest first.")


class Prediction(_Logged, Result):
    kind: Literal["prediction"]


class RefusedExam(_Logged):
    id: str
    created_at: datetime
    kind: Literal["refusal"]
    finding: Literal["refused"]
    label: None
    code: str
    detail: str
    model: ModelIdentity
    study_uid: str | None


class Page(BaseModel):
    items: list[Prediction | RefusedExam]
    next_cursor: str | None = Field(description="Null on the last page.")


@router.get(
    "", summary="Search the log", response_model=Page, responses=problems.documented(InvalidRequest)
)
def list_predictions(request: Request, query: Annotated[Search, Query()]) -> Response:
    """Results and refused exams, newest first."""
    wanted = search.Filter(**query.model_dump(exclude={"limit", "cursor"}))
    items, cursor = search.page(service_of(request).log.database, wanted, query.limit, query.cursor)
    return _as_stored({"items": items, "next_cursor": cursor})


@router.get(
    "/{id}",
    summary="Get one logged result",
    response_model=Prediction | RefusedExam,
    responses=problems.documented(UnknownPrediction, InvalidRequest),
)
def get_prediction(request: Request, id: str) -> Response:
    return _as_stored(search.find(service_of(request).log.database, id))


@router.post(
    "/{id}/review",
    summary="Add a reader's review",
    status_code=201,
    responses=problems.documented(UnknownPrediction, InvalidRequest, UploadStalled, TooLarge),
)
def add_review(request: Request, id: str, review: NewReview) -> Review:
    """The prediction itself never changes. To correct a review, add another."""
    log, key_name = service_of(request).log, call_of(request.scope).key_name
    entry = search.find(log.database, id)
    if entry["kind"] != records.PREDICTION:
        raise InvalidRequest("That exam was refused, so there is no result to review.")
    labels = dict.fromkeys([*entry["probabilities"], UNTYPED, "inconclusive"])
    if review.label not in labels:
        raise InvalidRequest(f"`label` must be one of: {', '.join(labels)}.")
    record = records.review(entry["id"], review.label, review.note, key_name)
    log.append(record)
    return Review(
        **dict(review),
        id=record.id,
        created_at=datetime.fromisoformat(record.created_at),
        prediction_id=entry["id"],
        key_name=key_name,
    )


def _as_stored(content: object) -> Response:
    """Skips validation, which would hold old records to this release's schema."""
    return Response(to_json(content), media_type="application/json")
