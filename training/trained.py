"""Where trained models are."""

from pathlib import Path

from app.errors import ModelError
from app.inference import catalog
from app.inference.manifest import MANIFEST_FILE, Manifest
from app.settings import Settings

DEFAULT_OUT = Path("runs")


def locate(model: str) -> tuple[Path, Manifest]:
    """A model's folder, or the name of one that is installed or was trained into `runs/`."""
    found = catalog.discover(Settings().models_dir)
    if model in found:
        return found[model]
    for folder in (Path(model), DEFAULT_OUT / model):
        if (folder / MANIFEST_FILE).is_file():
            return folder, catalog.read_manifest(folder)
    raise ModelError(f"There is no model {model}. Give its folder, or one of: {', '.join(found)}.")
