"""One attempt to finish one study.

The bridge may die between any two lines. So results are staged out of sight before the ticket
names them, and each step after that can be repeated without making a second report.
"""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from io import BytesIO

from pydantic import JsonValue
from pydicom import Dataset, dcmread

from app.audit import records
from app.audit.log import Log
from app.errors import BrainsliceError, ModelError, SeveralPatients
from app.inference.ids import new_id
from app.pacs import analysis
from app.pacs.filing import derived_uid
from app.pacs.orthanc import Orthanc, StoredSeries, Study, fingerprint, without_results
from app.pacs.peer import PeerError
from app.pacs.service import Refused, Service
from app.pacs.settings import BridgeSettings
from app.pacs.structured_report import not_analysed_report
from app.pacs.ticket import Kind, Parcel, Predecessor, Ticket, now

logger = logging.getLogger("brainslice.bridge")

_MAX_ERRORS = 5
_TWO_PATIENTS = (
    f"{SeveralPatients.code}: this study UID is in Orthanc under more than one patient ID, so "
    "nothing is filed. Delete the wrong copy from Orthanc."
)


class Case:
    def __init__(
        self, study: Study, settings: BridgeSettings, orthanc: Orthanc, service: Service, log: Log
    ) -> None:
        self._study, self._settings = study, settings
        self._orthanc, self._service, self._log = orthanc, service, log
        self._ticket = study.ticket or Ticket()
        self._problem: str | None = None

    def attempt(self) -> None:
        if self._study.retry_asked:
            self._reopen()
        if len(self._orthanc.find("Study", self._study.uid)) > 1:
            self._hold()
        else:
            # What is staged must be stored before a new answer takes its place.
            if self._try(self._store) and self._try(self._answer):
                self._try(self._store)
            self._try(self._forward)
        self._try(self._write_log)
        self._close()

    def _try(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except Exception as error:
            self._problem = self._problem or describe(error)
            return False
        return True

    def _reopen(self) -> None:
        ticket = self._ticket
        if ticket.failure:
            ticket.answered = ticket.revision = ticket.failure = None
        ticket.attempts = ticket.outages = ticket.errors = 0
        ticket.retry_at = None
        self._save()
        self._orthanc.ask_retry(self._study, False)

    def _hold(self) -> None:
        if self._ticket.problem != _TWO_PATIENTS:
            self._note("held", None, detail=SeveralPatients.code)
        self._problem = _TWO_PATIENTS

    def _answer(self) -> None:
        ticket = self._ticket
        if not self._study.stable or ticket.revision == self._study.revision:
            return
        series = self._orthanc.series(self._study)
        scans = without_results(series)
        if not all(each.stable for each in scans):
            return
        instances = fingerprint(scans)
        wanted = any(each.modality == "MR" or not self._settings.only_mr for each in scans)
        if ticket.answered is None and not ticket.reports:
            self._adopt([each for each in series if each not in scans], instances)
        if wanted and instances != ticket.answered:
            self._analyse(scans)
        ticket.answered, ticket.revision = instances, self._study.revision
        self._save()

    def _adopt(self, results: list[StoredSeries], instances: str) -> None:
        """A study that was deleted here may come back from the PACS with its reports."""
        self._ticket.reports = [
            _predecessor(self._orthanc.header(each.instances[0]))
            for each in results
            if each.modality == "SR"
        ]
        if any(each.uid == _report_series(instances) for each in results):
            self._ticket.answered = instances

    def _analyse(self, scans: list[StoredSeries]) -> None:
        ticket = self._ticket
        selection = analysis.Selection([], [])
        try:
            selection = analysis.select(self._orthanc, scans)
            self._score(selection, _report_series(fingerprint(scans)))
            ticket.failure = None
        except Refused as refusal:
            if refusal.code == SeveralPatients.code:
                self._note("held", refusal.record_id, detail=refusal.code)
                ticket.failure = str(refusal)
            else:
                self._decline(scans, selection, refusal)
                ticket.failure = None
        except Exception as error:
            if self._worth_retrying(error):
                raise
            self._decline(scans, selection, Refused("failed", describe(error)))
            ticket.failure = describe(error)
        ticket.outages = ticket.errors = 0

    def _worth_retrying(self, error: Exception) -> bool:
        ticket, limit = self._ticket, self._settings.max_attempts
        if isinstance(error, PeerError | ModelError):
            ticket.outages += 1
        else:
            ticket.errors += 1
        return ticket.outages < limit and ticket.errors < min(limit, _MAX_ERRORS)

    def _score(self, selection: analysis.Selection, series_uid: str) -> None:
        ticket = self._ticket
        result, model = analysis.score(
            self._orthanc, self._service, selection, ticket.prediction_id
        )
        if self._settings.silent:
            self._note("silent", result.id, finding=result.finding)
        else:
            objects = analysis.objects(
                self._orthanc, selection, result, model, ticket.reports, series_uid
            )
            if not self._settings.key_images:
                del objects["key_image"]
            ticket.reports = [self._stage(objects, result.id)]
            self._note("prepared", result.id, finding=result.finding)
        ticket.prediction_id = result.id

    def _decline(
        self, scans: list[StoredSeries], selection: analysis.Selection, refusal: Refused
    ) -> None:
        ticket = self._ticket
        if self._settings.silent:
            self._note("silent", refusal.record_id, detail=refusal.code)
            return
        # A tumour that was reported must not vanish because later images could not be read.
        standing = [each for each in ticket.reports if each.analysed]
        replaces = [each for each in ticket.reports if not each.analysed]
        cause = refusal.detail
        if standing:
            cause += " An earlier report covers only the images that had arrived by then."
        source = self._orthanc.header(scans[0].instances[0])
        report = not_analysed_report(new_id(), cause, selection.left_out, source, replaces=replaces)
        ticket.reports = [*standing, self._stage({"report": report}, refusal.record_id)]
        self._note("not_analysed", refusal.record_id, detail=refusal.code)

    def _stage(self, objects: dict[Kind, bytes], prediction_id: str | None) -> Predecessor:
        """Returns the report among them, for the next one to replace."""
        for kind, encoded in objects.items():
            self._orthanc.stage(self._study, kind, encoded)
        headers = {kind: dcmread(BytesIO(encoded)) for kind, encoded in objects.items()}
        self._ticket.parcels += [
            Parcel(kind=kind, instance_uid=header.SOPInstanceUID, prediction_id=prediction_id)
            for kind, header in headers.items()
        ]
        return _predecessor(headers["report"])

    def _store(self) -> None:
        for parcel in self._ticket.parcels:
            if parcel.orthanc_id is None:
                self._refuse_if_silent()
                parcel.orthanc_id = self._orthanc.store_staged(self._study, parcel.kind)
                self._note_parcel("stored", parcel, "orthanc")
                self._save()
                self._orthanc.unstage(self._study, parcel.kind)

    def _forward(self) -> None:
        """Each object goes on its own: a PACS may accept one kind and refuse the other."""
        for parcel in list(self._ticket.parcels):
            if parcel.orthanc_id:
                self._try(partial(self._send, parcel, parcel.orthanc_id))

    def _send(self, parcel: Parcel, instance: str) -> None:
        pacs = self._settings.pacs
        if pacs and (parcel.kind == "report" or self._settings.key_images):
            self._refuse_if_silent()
            if self._orthanc.exists(instance):
                self._orthanc.forward(instance, parcel.kind, pacs)
                self._note_parcel("forwarded", parcel, pacs)
            else:
                self._note_parcel("deleted_unsent", parcel, pacs)
        self._ticket.parcels.remove(parcel)
        self._save()

    def _refuse_if_silent(self) -> None:
        if self._settings.silent:
            raise BrainsliceError("A result from before silent mode waits for that mode to end.")

    def _note_parcel(self, status: str, parcel: Parcel, destination: str) -> None:
        self._note(
            status,
            parcel.prediction_id,
            object=parcel.kind,
            instance_uid=parcel.instance_uid,
            destination=destination,
        )

    def _note(self, status: str, prediction_id: str | None, **details: JsonValue) -> None:
        """The ticket carries it to the log, so that a log that is down loses nothing."""
        self._ticket.unlogged.append({"status": status, "prediction_id": prediction_id, **details})

    def _write_log(self) -> None:
        unlogged = self._ticket.unlogged
        while unlogged:
            entry, uid = unlogged[0], self._study.uid
            subject = str(entry["prediction_id"] or "") or None
            self._log.append(records.event("delivery", entry, subject=subject, study_uid=uid))
            logger.info("study %s: %s", uid, entry)
            del unlogged[0]
            self._save()

    def _close(self) -> None:
        ticket = self._ticket
        ticket.problem = self._problem
        if self._study.stable:
            ticket.attempted_revision = self._study.revision
        if self._problem:
            ticket.attempts += 1
            ticket.retry_at, ticket.done_at = now() + _pause(ticket.attempts), None
            logger.warning("study %s: %s", self._study.uid, self._problem)
        else:
            ticket.attempts, ticket.retry_at, ticket.done_at = 0, None, now()
        self._save()

    def _save(self) -> None:
        self._orthanc.save(self._study, self._ticket)


def describe(error: Exception) -> str:
    """A library's message may quote a header, so only our own are passed on."""
    if isinstance(error, BrainsliceError):
        return str(error)
    return f"The bridge met an unexpected {type(error).__name__}."


def _predecessor(report: Dataset) -> Predecessor:
    return Predecessor(
        series_uid=report.SeriesInstanceUID,
        instance_uid=report.SOPInstanceUID,
        analysed="CurrentRequestedProcedureEvidenceSequence" in report,
    )


def _report_series(instances: str) -> str:
    return derived_uid(instances, "report")


def _pause(attempts: int) -> timedelta:
    """Doubles up to a minute, and eases off once a fault has lasted an hour."""
    return timedelta(seconds=min(2 ** (attempts - 1), 60) if attempts <= 60 else 600)
