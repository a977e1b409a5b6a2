"""A real Orthanc, a real PACS (dcmtk's storescp), and the bridge between them and the service."""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
from pydicom import dcmread

from app.audit.database import Database
from app.audit.log import Log
from app.pacs.bridge import Bridge
from app.pacs.settings import BridgeSettings
from tests import dicoms
from tests.pacs.reading import read
from tests.servers import COMMAND, Server, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Program:
    """Runs in a folder of its own, and is killed without warning when it is stopped."""

    def __init__(self, folder, command, ports=(), env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.output = folder, folder / "output.log"
        self.command, self.ports, self.env = command, ports, env
        self.process = None

    def start(self):
        with self.output.open("a") as output:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                cwd=self.folder,
                env=self.env,
                stdout=output,
                stderr=output,
            )
        wait_for(self._listening)
        return self

    def _listening(self):
        assert self.process.poll() is None, self.output.read_text()
        with suppress(ConnectionRefusedError):
            for port in self.ports:
                socket.create_connection(("127.0.0.1", port)).close()
            return True

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Pacs(Program):
    """Keeps every object that it is sent, even the same one twice."""

    def __init__(self, folder, program):
        self.port, self.inbox = free_port(), folder / "inbox"
        self.inbox.mkdir(parents=True)
        command = [program("storescp"), "--unique-filenames", "-od", self.inbox, self.port]
        # The suffix marks a file as whole.
        command[1:1] = ["--exec-on-reception", "mv #p/#f #p/#f.dcm", "--exec-sync"]
        super().__init__(folder, command, [self.port])

    def accept_only_reports(self):
        (self.folder / "reports.cfg").write_text(
            "[[TransferSyntaxes]]\n[Plain]\nTransferSyntax1 = LittleEndianExplicit\n"
            "[[PresentationContexts]]\n[Reports]\nPresentationContext1 = EnhancedSRStorage\\Plain\n"
            "[[Profiles]]\n[Reports]\nPresentationContexts = Reports\n"
        )
        self.kill()
        self.command[1:1] = ["--config-file", "reports.cfg", "Reports"]
        self.start()

    def received(self, images, modality="SR"):
        """What came for the study of `images`, oldest first."""
        paths = sorted(self.inbox.glob("*.dcm"), key=lambda path: path.stat().st_mtime_ns)
        wanted = (images[0].StudyInstanceUID, modality)
        return [
            each for each in map(dcmread, paths) if (each.StudyInstanceUID, each.Modality) == wanted
        ]


class Orthanc(Program):
    """With Orthanc's own defaults, but for the options given."""

    def __init__(self, folder, program, pacs, **options):
        http_port, self.dicom_port = free_port(), free_port()
        super().__init__(folder, [program("Orthanc"), "orthanc.json"], [http_port])
        self.url = f"http://127.0.0.1:{http_port}"
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.options = {
            "HttpPort": http_port,
            "DicomPort": self.dicom_port,
            "StableAge": 1,
            "SaveJobs": False,  # as docs/pacs.md asks
            "SyncStorageArea": False,
            "DicomModalities": {"pacs": ["PACS", "127.0.0.1", pacs.port]},
            **options,
        }

    def start(self):
        (self.folder / "orthanc.json").write_text(json.dumps(self.options))
        return super().start()

    def restart(self, **options):
        self.kill()
        self.options |= options
        self.start()

    def upload(self, images):
        """Returns Orthanc's answer for the last one."""
        for image in images:
            answer = self.client.post("/instances", content=dicoms.encode(image))
            answer.raise_for_status()
        return answer.json()

    def settle(self):
        """Makes every study stable, sooner than waiting would. Orthanc's clock counts seconds."""
        second = int(time.time())
        self.restart()
        wait_for(lambda: int(time.time()) > second)

    def stored(self, images, modality="SR"):
        query = {"StudyInstanceUID": images[0].StudyInstanceUID, "Modality": modality}
        found = self.client.post("/tools/find", json={"Level": "Instance", "Query": query}).json()
        return [read(self.client.get(f"/instances/{each}/file").content) for each in found]

    def protected(self, uploaded):
        return bool(self.client.get(f"/patients/{uploaded['ParentPatient']}/protected").json())


def storescu(program, port, images, *options):
    """Returns whether they were all accepted."""
    with tempfile.TemporaryDirectory() as folder:
        paths = dicoms.write(images, Path(folder))
        command = [program("storescu"), *options, "127.0.0.1", str(port), *paths]
        return subprocess.run(command, capture_output=True, timeout=120).returncode == 0


class Site:
    """Runs the bridge as a command or, to control its every step, in this process."""

    def __init__(self, folder, orthanc, pacs, service):
        self.folder, self.orthanc, self.pacs, self.service = folder, orthanc, pacs, service
        self.settings = {"orthanc_url": orthanc.url, "service_url": service.url, "pacs": "pacs"}
        self.log = Log(Database(service.database_url))

    def installation(self, **settings):
        everything = self.settings | {"database_url": self.service.database_url} | settings
        return Server(self.folder, **everything)

    def bridge(self, **settings):
        env = self.installation(poll_s=0.1, **settings).env
        return Program(self.folder / "bridge", [*COMMAND, "bridge"], env=env)

    def in_process(self, **settings):
        return Bridge(BridgeSettings(_env_file=None, **self.settings | settings), self.log)

    def sweep(self, **settings):
        """One pass by a bridge that has just started."""
        bridge = self.in_process(**settings)
        bridge.sweep(lambda study: bridge.attend(study.id))

    def process(self, images, **settings):
        uploaded = self.orthanc.upload(images)
        self.orthanc.settle()
        self.sweep(**settings)
        return uploaded

    def records(self, images, kind):
        """The payloads that the log holds for a study."""
        query = "SELECT payload FROM records WHERE study_uid = ? AND kind = ? ORDER BY created_at"
        with self.log.database.reading() as connection:
            rows = connection.exec_driver_sql(query, (images[0].StudyInstanceUID, kind))
            return [json.loads(payload) for (payload,) in rows]
