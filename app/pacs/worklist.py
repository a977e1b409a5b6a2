"""Which of Orthanc's studies the bridge follows, and where each of them stands."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from app.errors import SeveralPatients
from app.pacs.orthanc import Orthanc, Study, fingerprint, without_results
from app.pacs.ticket import Ticket, now


@dataclass(frozen=True, slots=True)
class Entry:
    study: Study
    state: Literal["receiving", "waiting", "retrying", "held", "failed"]
    detail: str


def followed(studies: list[Study], look_back_days: float) -> list[Study]:
    """All but those that were in an archive long before the bridge first worked on it."""
    began = min((study.ticket.opened_at for study in studies if study.ticket), default=now())
    since = began - timedelta(days=look_back_days)
    return [study for study in studies if study.ticket or study.updated_at >= since]


def due(study: Study) -> bool:
    """Whether an attempt now could get the study any further."""
    ticket = study.ticket or Ticket()
    if study.retry_asked:
        return True
    arrived = study.stable and ticket.revision != study.revision
    if arrived and ticket.attempted_revision != study.revision:
        return True
    if ticket.retry_at:
        return ticket.retry_at <= now()
    return arrived or bool(ticket.parcels or ticket.unlogged)


def outstanding(orthanc: Orthanc, studies: list[Study]) -> Iterator[Entry]:
    for study in studies:
        ticket = study.ticket or Ticket()
        if study.finished:
            continue
        if (why := ticket.problem or ticket.failure or "").startswith(SeveralPatients.code):
            yield Entry(study, "held", why)
        elif ticket.problem:
            yield Entry(study, "retrying", f"{ticket.problem} Attempts: {ticket.attempts}.")
        elif ticket.failure:
            yield Entry(study, "failed", ticket.failure)
        elif ticket.parcels or ticket.unlogged:
            yield Entry(study, "waiting", "Its results are on their way.")
        elif ticket.answered == fingerprint(without_results(orthanc.series(study))):
            continue  # Only its own results have arrived since.
        elif study.stable:
            yield Entry(study, "waiting", "It is next for the service. Is the bridge running?")
        else:
            yield Entry(study, "receiving", "More images may be coming.")
