"""The bridge's settings, read from BRAINSLICE_* environment variables or a `.env` file."""

from pydantic import Field, HttpUrl, SecretStr

from app.settings import Environment


class BridgeSettings(Environment):
    orthanc_url: HttpUrl
    """With `user:password@` if Orthanc asks for them."""
    service_url: HttpUrl = HttpUrl("http://127.0.0.1:8000")
    api_key: SecretStr | None = None

    pacs: str | None = None
    """The name, among Orthanc's `DicomModalities`, to forward results to."""
    key_images: bool = True
    silent: bool = False
    """Score and log, and file nothing."""
    only_mr: bool = False
    """Leave studies with no MR series unanswered."""

    look_back_days: float = Field(1, ge=0, le=100_000)
    """Studies that Orthanc received longer than this before the bridge began are left alone."""
    retention_days: float | None = Field(None, ge=0, le=100_000)
    """Delete a study from Orthanc this long after its delivery. By default, never."""

    poll_s: float = Field(1, gt=0)
    max_attempts: int = Field(60, ge=1)
    """How often to try a service that is away before filing "not analysed"."""
