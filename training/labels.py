"""What the labels in a data set mean."""

import re
import unicodedata
from collections.abc import Collection

from app.inference.manifest import Code
from app.inference.result import UNTYPED
from training.errors import DataError

NO_TUMOR, BRAIN, FOREIGN = "no_tumor", "brain_mr", "not_brain_mr"
TYPES = ("glioma", "meningioma", "pituitary")

CODES = {
    "glioma": Code(value="393564001", scheme="SCT", meaning="Glioma"),
    "meningioma": Code(value="302820008", scheme="SCT", meaning="Intracranial meningioma"),
    "pituitary": Code(value="254956000", scheme="SCT", meaning="Pituitary adenoma"),
    UNTYPED: Code(value="108369006", scheme="SCT", meaning="Neoplasm"),
}

_SPELLINGS = {
    **{name + suffix: name for name in TYPES for suffix in ("", "tumor")},
    **dict.fromkeys(("notumor", "nontumor", "no"), NO_TUMOR),
    **dict.fromkeys(("tumor", "yes"), UNTYPED),
    "brainmr": BRAIN,
    "notbrainmr": FOREIGN,
}
_TUMOR_FREE = (NO_TUMOR, "healthy", "normal")


def canonical(label: str) -> str:
    """Our spelling of a label that we know, such as `Glioma_Tumour`; any other as it is."""
    letters = re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", label).lower())
    return _SPELLINGS.get(letters.replace("tumour", "tumor"), label)


def tumor_free_class(labels: Collection[str], given: str | None) -> str | None:
    """`given` is the user's `--tumor-free`."""
    choices = ", ".join(sorted(labels))
    if given is not None:
        if given.lower() == "none" and given not in labels:
            return None
        if canonical(given) not in labels:
            raise DataError(f"--tumor-free {given} is not one of the classes: {choices}.")
        return canonical(given)
    found = [label for label in labels if label.lower() in _TUMOR_FREE]
    if len(found) == 1:
        return found[0]
    if set(labels) <= {*TYPES, UNTYPED}:
        return None
    raise DataError(
        f"Which of these classes is tumour-free: {choices}? "
        "Say so with --tumor-free CLASS, or --tumor-free none."
    )


def class_order(labels: Collection[str], tumor_free: str | None) -> tuple[str, ...]:
    """The tumour-free class comes last. `tumor` is a class only when no type is."""
    if "inconclusive" in labels:
        raise DataError("A class cannot be named `inconclusive`, which is a verdict. Rename it.")
    tumors = sorted(set(labels) - {tumor_free})
    typed = [label for label in tumors if label != UNTYPED]
    classes = (*(typed or tumors), *([tumor_free] if tumor_free else []))
    if len(classes) < 2:
        raise DataError(f"Training needs two classes or more; found: {', '.join(classes)}.")
    return classes
