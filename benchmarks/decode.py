"""Reading and decoding an exam, beside pydicom and Pillow used in the plain way.

python -m benchmarks.decode FOLDER_OF_TEST_DATA
"""

import argparse
import io
import statistics
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image

from app.imaging.files import File, Limits
from app.imaging.read import read_exam
from benchmarks.inputs import series


def exams(data: Path) -> dict[str, list[bytes]]:
    def sample(syntax: str) -> list[bytes]:
        return [(data / f"dicom/nema_syntaxes/MR4_{syntax}.dcm").read_bytes()]

    healthy = data / "dicom/healthy"
    parts = series(data)
    archive, photograph = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        for number, part in enumerate(parts):
            members.writestr(f"{number}.dcm", part)
    picture = data / "uploads/figshare_100.png"
    Image.open(picture).convert("RGB").resize((4000, 3000)).save(photograph, "JPEG", quality=90)
    return {
        "512 px, uncompressed": sample("UNC"),
        "512 px, JPEG lossless": sample("JPLL"),
        "512 px, JPEG-LS": sample("JLSL"),
        "512 px, JPEG 2000": sample("J2KR"),
        "170 files": parts,
        "170 files in a zip": [archive.getvalue()],
        "96 frames, enhanced": [(healthy / "siemens_xa30_enhanced_t1_sag.dcm").read_bytes()],
        "512 px PNG": [picture.read_bytes()],
        "12-megapixel JPEG": [photograph.getvalue()],
    }


def headers(parts: list[bytes], decode: bool = False) -> None:
    with read_exam([File.from_bytes(part) for part in parts], Limits()) as exam:
        for one in exam.series[0].slices if decode else ():
            one.decode()


def brainslice(parts: list[bytes]) -> None:
    headers(parts, decode=True)


def plain(parts: list[bytes]) -> None:
    """Pixels only: it does not sort, rescale or turn them."""
    for part in parts:
        if part.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(part)) as members:
                plain([members.read(entry) for entry in members.infolist()])
        elif part[128:132] == b"DICM":
            pydicom.dcmread(io.BytesIO(part)).pixel_array.astype(np.float32)
        else:
            np.asarray(Image.open(io.BytesIO(part)).convert("L")).astype(np.float32)


def milliseconds(function: Callable[[list[bytes]], None], parts: list[bytes]) -> str:
    times = []
    for _ in range(15):
        start = time.perf_counter()
        try:
            function(parts)
        except RuntimeError:  # pydicom has no decoder installed for it
            return "-"
        times.append(time.perf_counter() - start)
    return f"{1000 * statistics.median(times):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    functions = (headers, brainslice, plain)
    print(f"{'Median ms, one thread':24}", *(f"{function.__name__:>11}" for function in functions))
    for name, parts in exams(parser.parse_args().data).items():
        print(f"{name:24}", *(f"{milliseconds(function, parts):>11}" for function in functions))


if __name__ == "__main__":
    main()
