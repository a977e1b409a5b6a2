"""Each kind of input and answer, one request at a time, with the default model."""

import io
import statistics
from pathlib import Path

from PIL import Image

from benchmarks.inputs import form, images, series
from benchmarks.running import OURS, running


def main(data: Path, seconds: float) -> None:
    def file(name: str) -> list[bytes]:
        return [(data / name).read_bytes()]

    image, files, large = images(data)[:1], series(data), io.BytesIO()
    picture = Image.open(data / "uploads/figshare_100.png").convert("RGB")
    picture.resize((3464, 3464)).save(large, "JPEG", quality=90)
    requests = {
        "512 px DICOM": form(image),
        "512 px PNG": form(file("uploads/figshare_100.png")),
        "512 px JPEG 2000": form(file("dicom/nema_syntaxes/MR1_J2KR.dcm")),
        "512 px JPEG-LS": form(file("dicom/nema_syntaxes/MR1_JLSL.dcm")),
        "12-megapixel JPEG": form([large.getvalue()]),
        "512 px, `explain`": form(image, "?explain=true"),
        "512 px, report": form(image, accept="application/dicom"),
        "512 px, report and key image": form(image, accept="application/zip"),
        "96 frames, enhanced": form(file("dicom/healthy/siemens_xa30_enhanced_t1_sag.dcm")),
        "170 files": form(files),
        "170 files, report and key image": form(files, accept="application/zip"),
        "170 files, `viewer`": form(files, "?viewer=true"),
    }
    print("| Request | Median ms |\n|---|---|")
    with running(OURS, "locus", requests["512 px, report and key image"]) as server:
        for name, request in requests.items():
            waits = [reply.seconds for reply in server.load([request], 1, seconds / 4)]
            print(f"| {name} | {1000 * statistics.median(waits):.0f} |")
