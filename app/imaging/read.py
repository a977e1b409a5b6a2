"""Turns the files of one exam into series of slices."""

import hashlib
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from app.errors import (
    InvalidRequest,
    NotBrainMR,
    Refusal,
    Unreadable,
    UnsuitableSeries,
    UnsupportedFormat,
)
from app.imaging import archive, pictures
from app.imaging.allowance import Allowance
from app.imaging.attributes import MR_IMAGES, Attributes
from app.imaging.dicom import Frame, frame_attributes, frames_in
from app.imaging.files import File, Limits, Stream
from app.imaging.geometry import square_pixels
from app.imaging.header import WINDOW, Header, dicom_start, read_header
from app.imaging.model import Exam, Series, Skipped
from app.imaging.patient import is_child, one_study
from app.imaging.stacks import sort_frames
from app.imaging.suitability import NO_IMAGE, may_be_mr, why_unsuitable

_FILES_A_TURN = 2
_SMALLEST_PICTURE_PX = 16
_LARGEST_ICON_PX = 128  # beside DICOM, such a picture is a viewer's
_NOT_A_FORMAT = "A file is not DICOM, PNG, JPEG or TIFF. Send one of those, or a zip of them."
_DUPLICATE = "duplicate", "the same image twice"


@contextmanager
def read_exam(files: Sequence[File], limits: Limits) -> Iterator[Exam]:
    """Read the headers and sort the slices, or raise a `Refusal`. Decode inside the block."""
    if not files:
        raise InvalidRequest("No file was sent. Send an image, a series or a study.")
    allowance = Allowance(limits)
    allowance.add_files(len(files))
    with closing(archive.Spool()) as spool:
        reader = _Reader(allowance, spool)
        for file in files:
            reader.add(file)
        yield reader.exam()


class _Reader:
    def __init__(self, allowance: Allowance, spool: archive.Spool) -> None:
        self._allowance, self._spool = allowance, spool
        self._frames: list[Frame] = []
        self._pictures: list[tuple[File, Series, int]] = []
        self._skipped: list[Skipped] = []
        self._scored: list[Attributes] = []
        self._unsuitable: list[Attributes] = []
        self._seen: set[Hashable] = set()
        self._lost: set[str] = set()
        self._lost_picture = False
        self._files = 0

    def add(self, file: File, zipped: bool = False) -> None:
        self._files += 1
        if self._files % _FILES_A_TURN == 0:
            time.sleep(1e-6)  # a shorter release of the GIL ends before another thread wakes
        head = b""
        try:
            if not file.size:
                raise Unreadable("A file is empty. Export it again.")
            head = file.exactly(0, min(WINDOW, file.size))
            if (start := dicom_start(head)) is not None:
                header = read_header(file, head, start, self._allowance, self._spool)
                if not start and not header.attributes.keys() & {"SOPClassUID", "Modality"}:
                    raise UnsupportedFormat(_NOT_A_FORMAT)
                self._add_dicom(file, header)
            elif head.startswith(pictures.SIGNATURES):
                self._pictures.append((file, *pictures.read_picture(file, self._allowance)))
            elif not head.startswith(archive.SIGNATURES):
                raise UnsupportedFormat(_NOT_A_FORMAT)
            elif zipped:
                raise UnsupportedFormat("A zip inside a zip is not opened. Send it on its own.")
            else:
                for member in archive.members(file, self._allowance, self._spool):
                    self.add(member, zipped=True)
        except (Unreadable, UnsupportedFormat) as error:
            self._skipped.append(Skipped(error.code, str(error)))
            if head.startswith(pictures.SIGNATURES):
                self._lost_picture = True
            elif isinstance(error, Unreadable):
                self._lost.add("")

    def _add_dicom(self, file: File, header: Header) -> None:
        image = header.attributes
        self._allowance.check_pixels(image.integer("Rows") * image.integer("Columns"))
        uid = image.uid("SeriesInstanceUID")
        attributes = frame_attributes(header)
        reasons = [why_unsuitable(frame) for frame in attributes]
        # What a broken header lacks says nothing about its file.
        cut_short = header.fault and "Rows" not in image and may_be_mr(image)
        if reasons[0] and all(reasons) and not cut_short:
            self._skipped.append(reasons[0])
            if reasons[0].code == UnsuitableSeries.code:
                self._unsuitable.append(image)
            elif reasons[0].detail == NO_IMAGE and image["SOPClassUID"] in MR_IMAGES:
                self._lost.add(image["SeriesInstanceUID"])
            return

        self._count(header, attributes)
        try:
            if header.fault:
                raise Unreadable(header.fault)
            if not header.pixel_data:
                raise NotBrainMR(NO_IMAGE)
            frames = frames_in(file, header, attributes)
        except (Unreadable, UnsupportedFormat, NotBrainMR) as error:
            self._skipped.append(Skipped(error.code, str(error), uid))
            self._lost.add(image["SeriesInstanceUID"])
            return

        self._scored.append(image)
        if self._is_duplicate(image):
            self._skipped.append(Skipped(*_DUPLICATE, uid))
            return
        if any(reasons):  # such as the phase frames of a file that holds magnitude too
            self._skipped += dict.fromkeys(filter(None, reasons))
            frames = [frame for frame, reason in zip(frames, reasons, strict=True) if not reason]
        self._frames += frames

    def _count(self, header: Header, attributes: list[Attributes]) -> None:
        pixels = max(rows * columns for rows, columns, _ in map(square_pixels, attributes))
        depth = max(1, header.attributes.integer("BitsAllocated") // 8)
        self._allowance.add_frames(header.frame_count(), pixels, depth)

    def _is_duplicate(self, image: Attributes) -> bool:
        """Some de-identifiers give every file one UID, so the place has to match as well."""
        place = image["ImagePositionPatient"], image["ImageOrientationPatient"], image["EchoTime"]
        key = image["SOPInstanceUID"], image["SeriesInstanceUID"], image["InstanceNumber"], place
        seen = key in self._seen
        self._seen.add(key)
        return seen and bool(image["SOPInstanceUID"])

    def exam(self) -> Exam:
        series, skipped = sort_frames(self._frames, self._lost)
        self._skipped += skipped
        series += self._picture_series(beside_dicom=bool(self._scored or self._unsuitable))
        if not series:
            raise _refusal(self._skipped)
        study_uid = one_study(self._scored, self._unsuitable)
        people = {(i["PatientAge"], i["PatientBirthDate"]): i for i in self._scored}.values()
        return Exam(tuple(series), _merged(self._skipped), study_uid, any(map(is_child, people)))

    def _picture_series(self, beside_dicom: bool) -> Iterator[Series]:
        sizes = Counter(file.size for file, _, _ in self._pictures)
        missing = self._lost_picture or bool(self._lost)
        for file, series, side_px in self._pictures:
            if side_px < _SMALLEST_PICTURE_PX or (beside_dicom and side_px <= _LARGEST_ICON_PX):
                self._skipped.append(Skipped(NotBrainMR.code, "a picture too small to be a scan"))
                continue
            if sizes[file.size] > 1:
                try:
                    digest = hashlib.file_digest(Stream(file, file.size), "sha256").digest()
                except Unreadable:
                    digest = b"%d" % id(file)  # decoding will report it
                if digest in self._seen:
                    self._skipped.append(Skipped(*_DUPLICATE))
                    continue
                self._seen.add(digest)
            yield replace(series, missing_files=missing)


def _merged(skipped: list[Skipped]) -> tuple[Skipped, ...]:
    files: Counter[tuple[str, str, str | None]] = Counter()
    for entry in skipped:
        files[entry.code, entry.detail, entry.series_uid] += entry.files
    return tuple(Skipped(*key, count) for key, count in files.items())


def _refusal(skipped: list[Skipped]) -> Refusal:
    """Nothing can be scored. Speak of the files that came closest."""

    def details(kind: type[Refusal]) -> list[str]:
        return sorted({entry.detail for entry in skipped if entry.code == kind.code})

    if found := details(Unreadable):
        return Unreadable(found[0])
    if found := details(UnsuitableSeries):
        return UnsuitableSeries(
            f"No series can be scored ({', '.join(found)}). Send a T1, T2 or FLAIR series."
        )
    if found := details(NotBrainMR):
        return NotBrainMR(f"No file is an MR image ({', '.join(found)}). Send brain MR.")
    return UnsupportedFormat(" ".join(details(UnsupportedFormat)))
