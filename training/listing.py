"""Lists the labelled files that `--data` points to: class folders, or a CSV."""

import csv
import glob
import re
from collections.abc import Iterator
from pathlib import Path

from training.errors import DataError
from training.labels import canonical
from training.samples import Sample, Stack

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_NAMES_OF_IMAGES = {"path", "files"}


def list_samples(data: Path) -> tuple[list[Sample], list[str]]:
    """The samples, and every label that was offered, with or without files."""
    if data.is_dir():
        return _from_folders(data)
    if not data.is_file():
        raise DataError(f"{data} does not exist. Give a folder of class folders, or a CSV.")
    samples = list(_from_csv(data))
    if not samples:
        raise DataError(f"{data} has a header and no rows.")
    return samples, sorted({sample.label for sample in samples})


def _visible(path: Path) -> bool:
    hidden = path.name.startswith((".", "__MACOSX"))
    return not hidden and path.name.lower() not in ("thumbs.db", "desktop.ini")


def _folders(parent: Path) -> list[Path]:
    return sorted(child for child in parent.iterdir() if child.is_dir() and _visible(child))


def _files(folder: Path) -> Iterator[Path]:
    for child in sorted(filter(_visible, folder.iterdir())):
        yield from _files(child) if child.is_dir() else [child]


def _from_folders(root: Path) -> tuple[list[Sample], list[str]]:
    """`CLASS/...` or `SPLIT/CLASS/...`. A folder inside a class is one patient."""
    splits = [folder for folder in _folders(root) if folder.name.lower() in _SPLIT_NAMES]
    samples, labels = [], set()
    for parent in splits or [root]:
        split = _SPLIT_NAMES[parent.name.lower()] if splits else ""
        for folder in _folders(parent):
            labels.add(label := canonical(folder.name))
            # A lone sub-folder, such as `images`, is packaging rather than a patient.
            patients = len(_folders(folder)) > 1
            for path in _files(folder):
                *inside, _ = path.relative_to(folder).parts
                group = inside[0] if inside and patients else ""
                samples.append(Sample(path, label, group=group, split=split))
    if not labels:
        raise DataError(f"{root} has no class folders. Put each class's scans in its own folder.")
    return samples, sorted(labels)


def _column(name: str) -> str:
    """`Patient ID` must not pass for an unknown column, or a patient would cross the splits."""
    return re.sub(r"[\W_]", "", name.lower())


def _rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeError:
        raise DataError(f"{table} is not UTF-8 text. Save it as CSV UTF-8.") from None
    for start, line in enumerate(lines[:20]):  # spreadsheets often have a title above the header
        for delimiter in ",;\t|":
            header = [_column(name) for name in line.split(delimiter)]
            if "label" not in header or not _NAMES_OF_IMAGES & set(header):
                continue
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise DataError(f"{table} has two columns named {twice[0]}. Remove one.")
            reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                values = [cell.strip() for cell in cells]
                if any(values) and list(map(_column, values)) != header:
                    yield start + 1 + reader.line_num, dict(zip(header, values, strict=False))
            return
    raise DataError(f"{table} needs a header row with the columns `path` and `label`.")


def _from_csv(table: Path) -> Iterator[Sample]:
    for line, row in _rows(table):
        where = f"{table}, line {line}"
        name, split = row.get("path") or row.get("files"), row.get("split", "").lower()
        if not name or not row.get("label"):
            raise DataError(f"{where}: the path or the label is empty. Fill it, or remove the row.")
        if split and split not in _SPLIT_NAMES:
            raise DataError(f"{where}: the split is {split!r}. Use train, val or test.")
        name, mask = name.replace("\\", "/"), row.get("mask", "").replace("\\", "/")
        group = row.get("group") or row.get("patient") or row.get("patientid", "")
        files: list[tuple[Path, Stack | None]] = [(table.parent / name, None)]
        if not row.get("path"):
            group = group or name
            files = _stack(table, name, group, row, where)
        for path, stack in files:
            yield Sample(
                path,
                canonical(row["label"]),
                source=row.get("source", ""),
                group=group,
                split=_SPLIT_NAMES.get(split, ""),
                sequence=row.get("sequence", "").lower(),
                mask=table.parent / mask if mask else None,
                stack=stack,
            )


def _stack(
    table: Path, pattern: str, exam: str, row: dict[str, str], where: str
) -> list[tuple[Path, Stack | None]]:
    """A series of pictures, each placed by the last number in its name."""
    paths = [table.parent / name for name in glob.glob(pattern, root_dir=table.parent)]  # noqa: PTH207
    if not paths:
        raise DataError(f"{where}: no file matches {pattern}.")
    try:
        step_mm = float(row["mmperindex"].replace(",", "."))
        numbers = [int(re.findall(r"\d+", path.stem)[-1]) for path in paths]
    except (KeyError, IndexError, ValueError):
        raise DataError(
            f"{where}: a series needs a number in `mm_per_index`, and one in each file's name."
        ) from None
    placed = sorted(zip(numbers, paths, strict=True))
    return [(path, Stack(exam, pattern, number * step_mm)) for number, path in placed]
