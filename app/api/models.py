"""The loaded models."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from app.api import problems
from app.api.calls import service_of
from app.errors import InvalidRequest, UnknownModel
from app.inference.manifest import Manifest
from app.model_summary import ModelSummary

router = APIRouter(prefix="/v1/models", tags=["models"])


class LoadedModel(ModelSummary):
    execution_provider: str = Field(description="The one that ONNX Runtime is really using.")


class Models(BaseModel):
    default: str
    models: list[LoadedModel]


@router.get("", summary="List the models", responses=problems.documented())
async def list_models(request: Request) -> Models:
    catalog = service_of(request).catalog
    models = [
        LoadedModel.of(model.manifest, execution_provider=model.session.provider)
        for model in catalog.models.values()
    ]
    return Models(default=catalog.default, models=models)


@router.get(
    "/{name}",
    summary="Get a model's manifest",
    responses=problems.documented(UnknownModel, InvalidRequest),
)
async def get_model(request: Request, name: str) -> Manifest:
    """What the model is, how it was trained and what was measured. `screen` has one too."""
    catalog = service_of(request).catalog
    return (catalog.screen if name == catalog.screen.identity.name else catalog.get(name)).manifest
