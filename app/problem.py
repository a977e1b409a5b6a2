"""A refusal as a document (RFC 9457), for HTTP responses and `brainslice classify --json`."""

from http import HTTPStatus
from typing import Self

from pydantic import BaseModel, Field

from app.errors import Refusal


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: programs branch on it.")
    detail: str = Field(description="The cause and the remedy. It never quotes the input.")
    id: str | None = Field(None, description="The refusal's record, when the log holds one.")

    @classmethod
    def of(cls, error: Refusal) -> Self:
        return cls(
            title=HTTPStatus(error.status).phrase,
            status=error.status,
            code=error.code,
            detail=str(error),
            id=error.record_id,
        )

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)
