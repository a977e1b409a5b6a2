"""Settings, read from BRAINSLICE_* environment variables or a `.env` file."""

from pathlib import Path
from typing import Any, Literal

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.errors import BrainsliceError


def _default_database_url() -> str:
    return f"sqlite:///{user_data_path('brainslice') / 'brainslice.db'}"


class Environment(BaseSettings):
    """A group of settings. A bad value is named in the error, and never quoted."""

    model_config = SettingsConfigDict(
        env_prefix="BRAINSLICE_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except UnicodeError:
            raise BrainsliceError("The file .env is not UTF-8. Save it again as UTF-8.") from None
        except ValidationError as error:
            causes = (
                f"BRAINSLICE_{'_'.join(map(str, each['loc'][:1])).upper()}: "
                f"{'This setting is required' if each['type'] == 'missing' else each['msg']}."
                for each in error.errors()
            )
            raise BrainsliceError(" ".join(causes)) from None


class Settings(Environment):
    database_url: str = Field(default_factory=_default_database_url, repr=False)

    models_dir: Path | None = None
    models: str = ""
    """Names separated by commas; empty for all."""
    default_model: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: PositiveInt | None = None
    """Slices scored at once; by default, the cores that this process may use."""

    max_upload_bytes: PositiveInt = 2**30
    max_unpacked_bytes: PositiveInt = 2**31
    max_files: PositiveInt = 10_000
    max_pixels: PositiveInt = 50_000_000
    max_queue: PositiveInt = 64
    """Exams waiting or being scored; the next one is refused as `overloaded`."""
    stall_timeout_s: PositiveFloat = 20

    tls_cert: Path | None = None
    tls_key: Path | None = None
