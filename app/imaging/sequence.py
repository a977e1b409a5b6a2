"""Names a series' sequence from its header, or leaves it unnamed when unsure."""

import re

from app.imaging.attributes import Attributes
from app.imaging.model import SequenceName


def _words(pattern: str) -> str:
    return rf"(?<![a-z])(?:{pattern})(?![a-z])"


_T1 = r"t1(?!\d)|" + _words(r"mp[- ]?2?rage|(ir)?f?spgr|bravo")
_T2 = r"t2(?!\d)"
_FLAIR = r"flair|dark[- ]?fluid|da-fl"
_PD = _words(r"pdw?|dp|proton\w*")
_OTHER = r"t2w? ?(\*|star|ffe|gre|fl[23]d)|" + _words(r"stir|dir|ciss|fiesta|hemo|trufi|b-?ffe")

_AGENT = (
    r"gd|gad|gado\w*|[ck]ontrast\w*|contraste|ce|km|mdc|civ|cte|inj\w*"
    r"|dotarem|gadavist|magnevist|multihance|prohance|omniscan|clariscan"
)
_WITHOUT = "|".join(
    [
        _words(
            rf"(no|non|without|w/?o|ohne|vor|sans|avant|sin|senza|sem|zonder|bez)[- .]*(c|{_AGENT})"
        ),
        _words(r"(pre|pré|prä)(?![- ]?op)([- ]?(con|gd|gad\w*|contrast\w*))?"),
        _words(r"nativ\w*|natif|unenhanced|plain|w/?o|without"),
        r"(?<![a-z0-9])(-c|c-)(?![a-z0-9])|без|平扫|単純|造影前",
    ]
)
_WITH = "|".join(
    [
        _words(rf"{_AGENT}|enhanced|post(?![- ]?(op|fossa))([- ]?(c|con|{_AGENT}))?"),
        r"\+ ?c(?![a-z])|(?<![a-z])c ?\+|t1w?c(?![a-z])|(?<![a-z])cet1|контраст|增强|造影|조영",
    ]
)
_NO_AGENT = (
    r"(no|none|nil|n/?a|n|0+|nein|keine?s?|non|aucun|native?|unknown|without|no contrast|\W*)"
)


def sequence_of(frame: Attributes, one_of_several_echoes: bool = False) -> SequenceName | None:
    """The description decides, then the timing. Several echoes share one description."""
    words = frame.description()
    if re.search(_OTHER, words):
        return None
    name = None if one_of_several_echoes else _by_name(words)
    name = name or _by_timing(frame) or _by_name(words)
    if name == "t1" and _enhanced(frame, words):
        return "t1c"
    return name


def _by_name(words: str) -> SequenceName | None:
    t1, t2, pd = (re.search(pattern, words) for pattern in (_T1, _T2, _PD))
    if re.search(_FLAIR, words):
        return "t1" if t1 and not t2 else "flair"
    if sum(map(bool, (t1, t2, pd))) != 1:
        return None
    return "t1" if t1 else "t2" if t2 else "pd"


def _by_timing(frame: Attributes) -> SequenceName | None:
    tr_ms = frame.number("RepetitionTime") or 0
    te_ms = frame.number("EffectiveEchoTime", "EchoTime") or 0
    ti_ms = frame.number("InversionTimes", "InversionTime") or 0
    technique = frame["ScanningSequence"].split("\\")
    if not (tr_ms and te_ms):
        stated: dict[str, SequenceName] = {
            "T1": "t1",
            "T2": "t2",
            "PROTON_DENSITY": "pd",
            "FLUID_ATTENUATED": "flair",
        }
        return stated.get(frame["AcquisitionContrast"])
    if ti_ms >= 1500 and te_ms >= 70:
        return "flair"
    if ti_ms:
        return "t1" if 400 <= ti_ms <= 1300 and te_ms <= 30 else None
    if "IR" in technique:
        return None
    if "GR" in technique or frame["EchoPulseSequence"] == "GRADIENT":
        # Balanced sequences have the same short times, at large flip angles.
        spoiled = tr_ms <= 40 and 0 < (frame.number("FlipAngle") or 0) <= 35
        return "t1" if spoiled and te_ms <= 6 else None
    if 250 <= tr_ms <= 900 and te_ms <= 30:
        return "t1"
    if tr_ms >= 1800:
        return "t2" if te_ms >= 70 else "pd" if te_ms <= 40 else None
    return None


def _enhanced(frame: Attributes, words: str) -> bool:
    """The description comes first: some scanners stamp the agent on every series of the exam."""
    if re.search(_WITHOUT, words):
        return False
    return bool(
        re.search(_WITH, words)
        or not re.fullmatch(_NO_AGENT, frame["ContrastBolusAgent"].lower())
        or frame.number("ContrastBolusVolume")
        or frame["ContrastBolusAgentAdministered"] == "YES"
    )
