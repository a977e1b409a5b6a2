"""Follows Orthanc and hands each study that needs work to a worker.

It reads the list of studies and not Orthanc's events, because a restart loses those.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from queue import PriorityQueue
from typing import NoReturn

from app.audit.log import Log
from app.errors import BrainsliceError
from app.pacs import worklist
from app.pacs.case import Case, describe, logger
from app.pacs.orthanc import Orthanc, Study, fingerprint, without_results
from app.pacs.peer import PeerError
from app.pacs.service import Service
from app.pacs.settings import BridgeSettings
from app.pacs.ticket import now

_WORKERS = 4
_LISTING_SHARE = 0.1
"""The most of its time that the bridge spends listing a large archive."""


class Bridge:
    def __init__(self, settings: BridgeSettings, log: Log) -> None:
        self._settings, self._log = settings, log
        self._orthanc = Orthanc(settings.orthanc_url)
        self._service = Service(settings.service_url, settings.api_key)
        self._queue: PriorityQueue[tuple[int, float, str]] = PriorityQueue()
        self._in_hand: set[str] = set()
        self._protected: set[str] | None = None

    def run(self) -> NoReturn:
        self._check_set_up()
        self.start_workers()
        complaint = None
        while True:
            started = time.monotonic()
            try:
                self.sweep(self.enqueue)
                complaint = None
            except Exception as error:
                if complaint != describe(error):
                    complaint = describe(error)
                    logger.warning("%s The bridge keeps trying.", complaint)
            spent_s = time.monotonic() - started
            time.sleep(max(self._settings.poll_s, min(spent_s / _LISTING_SHARE, 60)))

    def _check_set_up(self) -> None:
        """Stops at a wrong setting. A peer that is merely not up yet is waited for."""
        pacs = self._settings.pacs
        with suppress(PeerError):
            self._service.default_model()
        with suppress(PeerError):
            if pacs and pacs not in (known := self._orthanc.modalities()):
                raise BrainsliceError(
                    f"Orthanc knows no modality named {pacs}. Set BRAINSLICE_PACS to a name in its "
                    f"DicomModalities: {', '.join(known) or 'it has none yet'}."
                )
        destination = f"Orthanc and forwarded to {pacs}" if pacs else "Orthanc only"
        if self._settings.silent:
            logger.info("Silent mode: studies are scored and logged, and nothing is filed.")
        else:
            logger.info("Results are stored in %s.", destination)

    def sweep(self, hand_over: Callable[[Study], None]) -> None:
        """Hands over the studies that need work, protects them, and deletes the expired."""
        everything = self._orthanc.studies()
        studies = worklist.followed(everything, self._settings.look_back_days)
        for study in filter(worklist.due, studies):
            hand_over(study)
        self._protect({study.patient for study in studies if not study.finished})
        copies = Counter(study.uid for study in everything)
        for study in studies:
            # A study under two patient IDs stays until a person has said which is right.
            if copies[study.uid] == 1:
                self._expire(study)

    def attend(self, study_id: str) -> None:
        study = self._orthanc.study(study_id)  # It may have changed in the queue.
        if study and worklist.due(study):
            Case(study, self._settings, self._orthanc, self._service, self._log).attempt()

    def start_workers(self) -> None:
        # Daemons, because the bridge may stop at any moment without harm.
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, daemon=True).start()

    def enqueue(self, study: Study) -> None:
        if study.id not in self._in_hand:
            self._in_hand.add(study.id)
            # Studies that have failed go behind those that have not.
            attempts = study.ticket.attempts if study.ticket else 0
            self._queue.put((attempts, study.updated_at.timestamp(), study.id))

    def _work(self) -> NoReturn:
        while True:
            *_, study_id = self._queue.get()
            try:
                self.attend(study_id)
            except Exception as error:
                logger.warning("%s", describe(error))
            finally:
                self._in_hand.remove(study_id)

    def _protect(self, patients: set[str]) -> None:
        """At its storage cap, Orthanc deletes the oldest patient who is not protected."""
        if self._protected is None:
            self._protected = self._orthanc.protected_by_bridge()
        for patient in patients - self._protected:
            if self._orthanc.protect(patient):
                self._protected.add(patient)
        for patient in self._protected - patients:
            self._orthanc.release(patient)
            self._protected.remove(patient)

    def _expire(self, study: Study) -> None:
        ticket, days = study.ticket, self._settings.retention_days
        if days is None or not (ticket and ticket.done_at and study.finished):
            return
        if now() - ticket.done_at < timedelta(days=days):
            return
        series = self._orthanc.series(study)
        if fingerprint(without_results(series)) == ticket.answered:
            # By instance, so that an image that arrives this moment survives.
            self._orthanc.delete([instance for each in series for instance in each.instances])
            logger.info("study %s: deleted from Orthanc after its retention time", study.uid)
