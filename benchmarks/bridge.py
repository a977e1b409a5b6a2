"""A study from a real Orthanc to a real PACS, beside posting the same files to the service."""

import io
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pydicom

from app.inference import catalog
from benchmarks import inputs
from tests.api.load import send
from tests.pacs.peers import Orthanc, Pacs, Site
from tests.servers import serve


def main(data: Path, seconds: float) -> None:
    if not (shutil.which("Orthanc") and shutil.which("storescp")):
        print("Skipped: it needs Orthanc and dcmtk.")
        return
    files = inputs.series(data)
    with (
        TemporaryDirectory() as scratch,
        serve(folder := Path(scratch), catalog.BUNDLED) as service,
        Pacs(folder / "pacs", shutil.which) as pacs,
        Orthanc(folder / "orthanc", shutil.which, pacs) as orthanc,
    ):
        site = Site(folder, orthanc, pacs, service)
        for name, parts in (
            ("warm-up", files[85:86]),
            ("1 file", files[85:86]),
            ("170 files", files),
        ):
            images = [pydicom.dcmread(io.BytesIO(part)) for part in parts]
            uid = pydicom.uid.generate_uid()
            for image in images:
                image.StudyInstanceUID = uid
            orthanc.upload(images)
            orthanc.settle()
            started = time.perf_counter()
            site.sweep()
            took = time.perf_counter() - started
            if not pacs.received(images):
                raise RuntimeError("No report reached the PACS.")
            [direct] = send(service.port, [inputs.form(parts, accept="application/zip")], 1)
            if name != "warm-up":
                print(f"{name}: {took:.2f} s by the bridge; {direct.seconds:.2f} s posted directly")
