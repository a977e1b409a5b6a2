"""The models that are installed, and those that are loaded."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from app.errors import ModelError, UnknownModel
from app.inference.manifest import MANIFEST_FILE, Manifest
from app.inference.model import Model
from app.settings import Settings

DEFAULT, SCREEN = "locus", "screen"

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the models inside the package; a checkout keeps them beside it.
BUNDLED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"

Installed = dict[str, tuple[Path, Manifest]]


@dataclass(frozen=True)
class Catalog:
    models: dict[str, Model]
    screen: Model
    default: str

    def get(self, name: str | None = None) -> Model:
        try:
            return self.models[self.default if name is None else name]
        except KeyError:
            names = ", ".join(self.models)
            raise UnknownModel(f"No such model is loaded. Choose one of: {names}.") from None


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    try:
        return Manifest.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, ValidationError) as error:
        raise ModelError(f"{path} is not a usable manifest: {error}") from error


def discover(models_dir: Path | None) -> Installed:
    """The bundled models, then the user's, which win on a shared name."""
    if models_dir and not models_dir.is_dir():
        raise ModelError(f"BRAINSLICE_MODELS_DIR is {models_dir}, which is not a folder.")
    found: Installed = {}
    for root in filter(None, (BUNDLED, models_dir)):
        for path in sorted(root.glob(f"*/{MANIFEST_FILE}")):
            manifest = read_manifest(path.parent)
            if manifest.name in found and found[manifest.name][0].parent == root != BUNDLED:
                raise ModelError(
                    f"{found[manifest.name][0]} and {path.parent} both hold a model named "
                    f"{manifest.name}. Move one away, or change the name in its manifest."
                )
            found[manifest.name] = path.parent, manifest
    return found


def installed(settings: Settings) -> Installed:
    """The classifiers that could be loaded."""
    return _classifiers(discover(settings.models_dir))


def load(settings: Settings, only: str | None = None) -> Catalog:
    """Load the screen, and the classifiers that the settings name or `only` one."""
    found = discover(settings.models_dir)
    classifiers = _classifiers(found)
    listed = [name.strip() for name in settings.models.split(",") if name.strip()]
    names = [only] if only else listed or list(classifiers)
    if missing := [name for name in names if name not in classifiers]:
        raise ModelError(
            f"No model named {missing[0]} is installed. Choose from: {', '.join(classifiers)}."
        )
    if not names:
        raise ModelError("The bundled models are missing. Install brainslice again.")
    default = only or settings.default_model or (DEFAULT if DEFAULT in names else names[0])
    if default not in names:
        raise ModelError(
            f"BRAINSLICE_DEFAULT_MODEL is {default}, which is not among: {', '.join(names)}."
        )
    with ThreadPoolExecutor() as pool:
        entries = [_screen(found), *(found[name] for name in names)]
        loading = [pool.submit(Model.load, *entry, settings.device) for entry in entries]
    screen, *models = (each.result() for each in loading)
    return Catalog(dict(zip(names, models, strict=True)), screen, default)


def load_screen(settings: Settings) -> Model:
    return Model.load(*_screen(discover(settings.models_dir)), settings.device)


def _screen(found: Installed) -> tuple[Path, Manifest]:
    if SCREEN not in found or found[SCREEN][1].role != "screen":
        raise ModelError(
            "The screen is missing, or a classifier named `screen` hides it. "
            "Install brainslice again, or rename that model."
        )
    return found[SCREEN]


def _classifiers(found: Installed) -> Installed:
    return {name: entry for name, entry in found.items() if entry[1].role == "classifier"}
