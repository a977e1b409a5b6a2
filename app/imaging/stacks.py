"""Sorts frames into stacks: one series, one direction, and one frame at each position."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

from app.errors import UnsuitableSeries
from app.imaging.attributes import Attributes
from app.imaging.dicom import Frame
from app.imaging.geometry import Vector, dot, square_pixels
from app.imaging.model import SequenceName, Series, Skipped, Slice
from app.imaging.sequence import sequence_of

_PARALLEL = 0.999  # the cosine of 2.6 degrees
_SAME_PLACE_MM = 0.05
_MOST_DIRECTIONS = 12  # more are the views of a rotating projection
_MOST_TIME_POINTS = 12  # more are perfusion or fMRI
_LOCALIZER_SLICES = 9  # in each of three planes, at most

_T = TypeVar("_T")


class _Placed(NamedTuple):
    position_mm: float | None
    frame: Frame


@dataclass(frozen=True, slots=True)
class _Stack:
    placed: list[_Placed]
    sequence: SequenceName | None

    @property
    def attributes(self) -> Attributes:
        return self.placed[0].frame.attributes


def sort_frames(frames: Iterable[Frame], lost: set[str]) -> tuple[list[Series], list[Skipped]]:
    """`lost` holds the series UID of each file that could not be read, or "" if it had none."""
    stacks: list[_Stack] = []
    skipped: list[Skipped] = []
    for series in _grouped(frames, lambda frame: frame.attributes["SeriesInstanceUID"]):
        stacks += _stacks(series, skipped)
    stacks.sort(
        key=lambda s: (s.attributes.integer("SeriesNumber"), s.attributes["SeriesInstanceUID"])
    )

    # A series lost whole leaves the exam incomplete, and only the others can say so.
    uids = {stack.attributes["SeriesInstanceUID"] for stack in stacks}
    incomplete = lost if lost <= uids else uids
    sources = [
        stack
        for stack in stacks
        if len(stack.placed) > 1
        and stack.attributes["SeriesInstanceUID"] not in incomplete
        and not _is_reformat(stack.attributes)
    ]
    kept = []
    for stack in stacks:
        if _is_reformat(stack.attributes) and any(_made_from(stack, other) for other in sources):
            detail = "reformat of a series that was scored"
            skipped.append(_skip([placed.frame for placed in stack.placed], detail))
        else:
            kept.append(_series(stack, stack.attributes["SeriesInstanceUID"] in incomplete))
    return kept, skipped


def _stacks(series: list[Frame], skipped: list[Skipped]) -> list[_Stack]:
    directions = _by_direction(series)
    longest = max(map(len, directions))
    planes = {frames[0].view.plane for frames in directions} - {None}
    if len(directions) > _MOST_DIRECTIONS:
        skipped.append(_skip(series, "projection"))
        return []
    if len(planes) == 3 and longest <= _LOCALIZER_SLICES:
        skipped.append(_skip(series, "localizer"))
        return []

    stacks = []
    for frames in directions:
        if len(frames) == 1 and longest > 2:  # the picture on which the stack was planned
            skipped.append(_skip(frames, "localizer"))
            continue
        placed = _place(frames)
        echoes = _grouped(placed, _echo) if _repeats(placed) else [placed]
        for echo in sorted(echoes, key=lambda group: _echo(group[0])):
            time_points = _time_points(echo)
            if len(time_points) > _MOST_TIME_POINTS:
                skipped.append(_skip([frame for _, frame in echo], "time series"))
                continue
            for stack in time_points:
                stacks.append(
                    _Stack(stack, sequence_of(stack[0].frame.attributes, len(echoes) > 1))
                )
    return stacks


def _by_direction(series: list[Frame]) -> list[list[Frame]]:
    directions: dict[Vector | None, list[Frame]] = {}
    for frames in _grouped(series, lambda frame: frame.view.normal):
        normal = frames[0].view.normal
        if normal and len(directions) <= _MOST_DIRECTIONS:
            normal = next((n for n in directions if n and dot(n, normal) > _PARALLEL), normal)
        directions.setdefault(normal, []).extend(frames)
    return sorted(directions.values(), key=lambda frames: frames[0].view.plane or "")


def _place(frames: list[Frame]) -> list[_Placed]:
    """In order along the normal, or as they were acquired if the header does not say where."""
    frames = sorted(frames, key=_acquired)
    normal = frames[0].view.normal
    corners = [frame.attributes.numbers("ImagePositionPatient", 3) for frame in frames]
    positions = [dot(normal, corner) for corner in corners if normal and corner]
    if len(positions) < len(frames):
        locations = (frame.attributes.number("SliceLocation") for frame in frames)
        positions = [location for location in locations if location is not None]
    # Converters that know no geometry write one position into every file.
    if len(positions) < len(frames) or (
        len(frames) > _MOST_TIME_POINTS and max(positions) - min(positions) < _SAME_PLACE_MM
    ):
        return [_Placed(None, frame) for frame in frames]
    return sorted(map(_Placed, positions, frames), key=lambda placed: placed.position_mm or 0)


def _acquired(frame: Frame) -> tuple[int, int, str, int]:
    number = frame.attributes.integer
    uid = frame.attributes["SOPInstanceUID"]
    return number("InstanceNumber"), len(uid), uid, frame.number


def _echo(placed: _Placed) -> tuple[int, int, str]:
    attributes = placed.frame.attributes
    time_ms = round(attributes.number("EffectiveEchoTime", "EchoTime") or 0)
    return time_ms, attributes.integer("EchoNumbers"), "\\".join(attributes.image_type())


def _same_place(a: _Placed, b: _Placed) -> bool:
    if a.position_mm is None or b.position_mm is None:
        return False
    return abs(a.position_mm - b.position_mm) < _SAME_PLACE_MM


def _repeats(placed: list[_Placed]) -> bool:
    return any(_same_place(a, b) for a, b in pairwise(placed))


def _time_points(placed: list[_Placed]) -> list[list[_Placed]]:
    if not _repeats(placed):
        return [placed]
    places = [[placed[0]]]
    for before, this in pairwise(placed):
        if not _same_place(before, this):
            places.append([])
        places[-1].append(this)
    depth = max(map(len, places))

    # A label is best, as it survives a missing file. But some scanners count slices with these.
    for keyword in ("TemporalPositionIndex", "TemporalPositionIdentifier", "AcquisitionNumber"):
        groups = _grouped(placed, lambda p: p.frame.attributes[keyword])  # noqa: B023
        if len(groups) == depth and not any(map(_repeats, groups)):
            return sorted(groups, key=lambda group: group[0].frame.attributes.integer(keyword))
    for place in places:
        place.sort(key=lambda p: _acquired(p.frame))
    stacks: list[list[_Placed]] = [[] for _ in range(depth)]
    for place in places:
        for stack, one in zip(stacks, place, strict=False):
            stack.append(one)
    return stacks


def _is_reformat(attributes: Attributes) -> bool:
    image_type = attributes.image_type()
    named = re.search(r"(?<![a-z])(mpr|reformat\w*|rfmt)(?![a-z])", attributes.description())
    marked = {"MPR", "CSA MPR", "REFORMATTED", "RESAMPLED"} & set(image_type)
    return bool(marked or (named and image_type[0] == "DERIVED"))


def _made_from(reformat: _Stack, source: _Stack) -> bool:
    """Nothing may disagree: a reformat can be all that was sent of the series with contrast."""
    ours, theirs = reformat.attributes, source.attributes
    places = {ours["FrameOfReferenceUID"], theirs["FrameOfReferenceUID"]} - {""}
    times = [(ours.number(key), theirs.number(key)) for key in ("RepetitionTime", "EchoTime")]
    return (
        reformat.sequence in (None, source.sequence)
        and len(places) <= 1
        and all(abs(a - b) <= 0.02 * b for a, b in times if a and b)
    )


def _series(stack: _Stack, missing_files: bool) -> Series:
    frames = [frame for _, frame in stack.placed]
    slices = tuple(
        Slice(
            frame.decode,
            frame.attributes.uid("SOPInstanceUID"),
            frame.number,
            position_mm,
            square_pixels(frame.attributes)[2],
            frame.dataset,
        )
        for position_mm, frame in stack.placed
    )
    uid = stack.attributes.uid("SeriesInstanceUID")
    return Series(slices, uid, stack.sequence, frames[0].view.plane, _files(frames), missing_files)


def _skip(frames: Sequence[Frame], detail: str) -> Skipped:
    uid = frames[0].attributes.uid("SeriesInstanceUID")
    return Skipped(UnsuitableSeries.code, detail, uid, _files(frames))


def _files(frames: Sequence[Frame]) -> int:
    return len({id(frame.header) for frame in frames})


def _grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups: dict[Hashable, list[_T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
