"""The requests that the benchmarks send, made from real scans."""

from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from tests import dicoms
from tests.api.load import post


def form(parts: list[bytes], query: str = "", **headers: str) -> bytes:
    """The bytes of a whole multipart request."""
    files = [("file", (f"{number}.dcm", part)) for number, part in enumerate(parts)]
    request = httpx.Request("POST", "http://localhost", files=files)
    kind = request.headers["content-type"]
    return bytes(post(request.read(), f"/v1/classify{query}", content_type=kind, **headers))


def images(data: Path) -> list[bytes]:
    """Different 512 x 512 slices as 16-bit DICOM files."""
    opened = [Image.open(path) for path in sorted((data / "uploads").iterdir())]
    slices = [picture.convert("L") for picture in opened if picture.size == (512, 512)]
    return [dicoms.dicom(np.asarray(picture, np.float32)) for picture in slices]


def series(data: Path) -> list[bytes]:
    """A scanner's 170 files."""
    return [path.read_bytes() for path in sorted(data.glob("dicom/healthy/philips*/*"))]
