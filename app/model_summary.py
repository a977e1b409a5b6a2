"""A model in a few lines, for `brainslice models` and `GET /v1/models`."""

from typing import Self

from pydantic import BaseModel, Field

from app.inference.manifest import Figure, Manifest

HEADLINES = ("auc", "accuracy", "tumors_cleared", "false_alarms", "decided")


class ModelSummary(BaseModel):
    name: str
    version: str
    sha256: str
    description: str
    caution: str | None
    classes: tuple[str, ...]
    tumor_free_class: str | None
    figures: dict[str, Figure] = Field(description="On the model's own test set.")

    @classmethod
    def of(cls, manifest: Manifest, **more: object) -> Self:
        measured = manifest.reports["test"].figures if "test" in manifest.reports else {}
        figures = {name: measured[name] for name in HEADLINES if name in measured}
        return cls.model_validate(
            {**dict(manifest), "sha256": manifest.sha256, "figures": figures, **more}
        )
