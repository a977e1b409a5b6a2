"""Files in, a logged result out. The API and the command line both come through here."""

import hashlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TypeVar

from app import __version__, memory, pipeline
from app.audit import records, search
from app.audit.log import Log
from app.errors import InvalidRequest, Refusal, TooLarge
from app.imaging.files import File, Limits
from app.imaging.model import Exam
from app.imaging.read import read_exam
from app.inference import catalog
from app.inference.manifest import Manifest
from app.inference.model import Model
from app.inference.result import Result
from app.inference.session import CUDA
from app.inference.workers import Workers
from app.settings import Settings

Answer = TypeVar("Answer")

_CHUNK_BYTES = 2**20
_GPU_THREADS = 32  # each waits for one image, so this many fill a batch
_NOT_LOGGED_WITH_A_LOAD = {"known_answer", "provenance", "reports"}


@dataclass(frozen=True, slots=True)
class Order:
    """One exam to classify, and who asks."""

    files: Sequence[File]
    model: str | None = None
    explain: bool = False
    replaces: str | None = None
    key_name: str | None = None
    request_id: str | None = None


class Service:
    def __init__(self, settings: Settings, log: Log, only: str | None = None) -> None:
        self.log = log
        self.load(settings, only)
        on_gpu = self.catalog.screen.session.provider == CUDA
        self.workers = Workers(settings.threads or (_GPU_THREADS if on_gpu else None))
        self.limits = Limits(settings.max_unpacked_bytes, settings.max_files, settings.max_pixels)
        self._hashers = ThreadPoolExecutor(self.workers.threads + 1, "hash")

    def load(self, settings: Settings, only: str | None = None) -> None:
        """Swaps in the installed models, once they pass their checks and the log names them."""
        loaded = catalog.load(settings, only)
        payload = {
            "software_version": __version__,
            "default": loaded.default,
            "models": [_describe(model) for model in (*loaded.models.values(), loaded.screen)],
        }
        self.log.append(records.event("models_loaded", payload))
        self.catalog = loaded
        memory.return_freed()

    def classify(
        self,
        order: Order,
        present: Callable[[pipeline.Outcome, Manifest], Answer],
        seconds: dict[str, float],
    ) -> Answer:
        """Blocks until the result, or the refusal, is durable in the log.

        `present` makes the answer while the exam's pixels can still be read. The time of each
        stage is added to `seconds`.
        """
        loaded = self.catalog  # a swap must not give one exam two catalogs
        model = loaded.get(order.model)
        started = time.perf_counter()
        study_uid = None
        hashing: Future[str] | None = None
        try:
            with read_exam(order.files, self.limits) as exam:
                seconds["read"] = time.perf_counter() - started
                study_uid = exam.study_uid
                if sum(file.size for file in order.files) > _CHUNK_BYTES:  # worth another thread
                    hashing = self._hashers.submit(_input_sha256, order.files)
                self._check_replaces(order.replaces, exam)
                outcome = pipeline.classify(
                    exam,
                    model,
                    loaded.screen,
                    self.workers,
                    explain=order.explain,
                    replaces=order.replaces,
                )
                receipt = _receipt(order, started, hashing)
                answer = present(outcome, model.manifest)
        except TooLarge:
            raise  # turned away at the door: counted, never logged
        except Refusal as error:
            if error.status < 500:
                receipt = _receipt(order, started, hashing)
                record = records.refusal(error, model.identity, study_uid, receipt, order.key_name)
                self.log.append(record)
                error.record_id = record.id
            raise
        finally:
            if hashing and not hashing.done():
                wait([hashing])  # the caller closes the files next
        presented = time.perf_counter()
        self.log.append(records.prediction(outcome.result, receipt, order.key_name))
        seconds.update(outcome.seconds, log=time.perf_counter() - presented)
        return answer

    def _check_replaces(self, earlier_id: str | None, exam: Exam) -> None:
        if earlier_id is None:
            return
        if search.find(self.log.database, earlier_id)["study_uid"] not in (None, exam.study_uid):
            raise InvalidRequest("`replaces` names a result for another study. Check the id.")


def result_json(result: Result) -> bytes:
    return result.model_dump_json(exclude=None if result.overlay else {"overlay"}).encode()


def _describe(model: Model) -> dict[str, object]:
    """All that decides a model's answers: thresholds can change while its hash stays."""
    manifest = model.manifest.model_dump(exclude=_NOT_LOGGED_WITH_A_LOAD)
    return manifest | {
        "execution_provider": model.session.provider,
        "derived_sha256": model.session.derived_sha256,
    }


def _receipt(order: Order, started: float, hashing: Future[str] | None) -> records.Receipt:
    return records.Receipt(
        request_id=order.request_id,
        latency_ms=round(1000 * (time.perf_counter() - started), 2),
        input_sha256=hashing.result() if hashing else _input_sha256(order.files),
        input_files=len(order.files),
    )


def _input_sha256(files: Sequence[File]) -> str:
    hashes = sorted(map(_sha256, files))
    if len(hashes) == 1:
        return hashes[0]
    return hashlib.sha256("".join(f"{each}\n" for each in hashes).encode()).hexdigest()


def _sha256(file: File) -> str:
    digest = hashlib.sha256()
    for offset in range(0, file.size, _CHUNK_BYTES):
        digest.update(file.read(offset, _CHUNK_BYTES))
    return digest.hexdigest()
