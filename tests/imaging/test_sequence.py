import pytest

from tests.dicoms import dataset
from tests.imaging.reading import exam, tissue

DESCRIPTIONS = {
    "t1": [
        "t1_mprage_sag_p2",
        "Ax FSPGR BRAVO",
        "sT1W_3D_TFE",
        "Sag T1 FLAIR",
        "T1 pre contrast",
        "T1 PRE-GD",
        "T1 non-contrast",
        "AX T1 W/O",
        "T1 post-op",
        "T1 tra nativ",
        "T1 ohne KM",
        "Ax T1 sans gado",
        "T1 sin contraste",
        "T1 senza mdc",
        "T1 без контраста",
        "T1 COR",
    ],
    "t1c": [
        "Ax T1 +C",
        "T1 C+",
        "t1ce",
        "T1c",
        "AX T1 POST",
        "T1 pre-op post contrast",
        "MPRAGE_Gd",
        "T1GD",
        "anat-T1w_ce-gad",
        "T1 FLAIR postcontrast",
        "t1_se_tra_KM",
        "T1 3D injecté",
        "T1 con contraste",
        "T1 con mdc",
        "T1 с контрастом",  # noqa: RUF001
        "T1WI 增强",
    ],
    "t2": ["t2_tse_tra", "T2W_TSE", "Ax T2 PROPELLER +C"],
    "flair": ["Ax T2 FLAIR", "t2_tirm_tra_dark-fluid", "3D_FLAIR post", "t2_spc_da-fl_sag"],
    "pd": ["PDW_TSE", "Ax DP"],
    None: ["", "Brain", "T2* GRE", "t2_fl2d_tra_hemo", "STIR", "PD/T2", "post contrast", "T12"],
}


def sequence(**attributes):
    return exam(dataset(tissue(), **attributes)).series[0].sequence


@pytest.mark.parametrize(
    ("name", "description"), [(name, text) for name in DESCRIPTIONS for text in DESCRIPTIONS[name]]
)
def test_by_description(name, description):
    assert sequence(SeriesDescription=description) == name


@pytest.mark.parametrize(
    ("character_set", "description"),
    [("ISO_IR 144", "T1 контраст"), ("GB18030", "T1 增强"), (["", "ISO 2022 IR 87"], "T1 造影")],
)
def test_in_other_character_sets(character_set, description):
    assert sequence(SpecificCharacterSet=character_set, SeriesDescription=description) == "t1c"


@pytest.mark.parametrize(
    ("technique", "tr", "te", "ti", "flip", "name"),
    [
        ("SE", 550, 12, 0, 90, "t1"),
        ("SE", 4500, 100, None, 90, "t2"),
        ("SE", 3000, 15, None, 90, "pd"),
        ("SE", 1200, 50, None, 90, None),
        ("IR", 9000, 120, 2500, 90, "flair"),
        ("IR", 4400, 64, 140, 90, None),
        ("IR", 9000, 120, None, 90, None),
        ("GR", 2300, 3, 900, 9, "t1"),
        ("GR", 8, 3, None, 12, "t1"),
        ("GR", 6, 3, None, 60, None),
        ("GR", 700, 20, None, 20, None),
    ],
)
def test_by_timing(technique, tr, te, ti, flip, name):
    times = {"RepetitionTime": tr, "EchoTime": te, "InversionTime": ti}
    assert sequence(ScanningSequence=technique, FlipAngle=flip, **times) == name


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({"ContrastBolusAgent": "Dotarem"}, "t1c"),
        ({"ContrastBolusVolume": 15}, "t1c"),
        ({"ContrastBolusVolume": 0, "ContrastBolusAgent": ""}, "t1"),
        ({"ContrastBolusAgent": "NONE"}, "t1"),
        ({"ContrastBolusAgent": "Dotarem", "SeriesDescription": "T1 pre"}, "t1"),
        ({"ProtocolName": "Brain +C"}, "t1"),
    ],
)
def test_contrast_by_its_attributes(attributes, name):
    assert sequence(**({"SeriesDescription": "T1"} | attributes)) == name


def test_real_headers(data):
    names = {"ge_flair_1996": "flair", "nema_syntaxes/MR1_UNC": "t2", "nema_syntaxes/MR4_UNC": None}
    assert {name: exam(data / f"dicom/{name}.dcm").series[0].sequence for name in names} == names
