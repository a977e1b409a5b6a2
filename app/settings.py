"""Settings, read from BRAINSLICE_* environment variables or a `.env` file."""

from pathlib import Path
from typing import Literal

from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BRAINSLICE_", env_file=".env", extra="ignore")

    models_dir: Path | None = None
    models: str = ""
    """Names separated by commas; empty for all."""
    default_model: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int | None = None
    """Slices scored at once; by default, the cores that this process may use."""

    max_upload_bytes: int = 2**30
    max_unpacked_bytes: int = 2**31
    max_files: int = 10_000
    max_pixels: int = 50_000_000
