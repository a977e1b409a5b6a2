import pydicom
import pytest

from app.imaging.suitability import unsuitable
from tests.dicoms import dataset
from tests.imaging.reading import exam, refusal, tissue

UNSUITABLE = {
    "localizer": ["3-Plane Localizer", "AAHead_Scout_32ch", "SURVEY", "3pl loc", "Repérage"],
    "diffusion": ["Ax DWI", "ep2d_diff_3scan_trace_ADC", "dADC", "DTI 32dir", "Difusión"],
    "perfusion": ["3D pCASL", "ep2d_perf", "rCBV", "T1 DCE"],
    "functional": ["task-rest_bold", "fMRI motor"],
    "susceptibility-weighted": ["t2_swi_tra", "3D SWAN", "SWIp"],
    "angiography": ["TOF_3D_multi-slab", "MRA COW", "Angio-RM"],
    "projection": ["mIP_Images(SW)", "MIP cor"],
    "phase or parameter map": ["gre_field_mapping", "T1 map"],
}
ANATOMY = [
    "t1_mprage_sag_p2_iso",
    "Ax T2 FLAIR PROPELLER",
    "T1 post perfusion",
    "T1 FA 15",
    "3 plane T1 +C",
    "Sag CUBE block",
    "t2_tse_tra_loco",
    "",
]


def detail(**attributes):
    image = dataset(tissue(), **attributes)
    reason = unsuitable(image)
    if reason:
        assert reason.series_uid == image.SeriesInstanceUID
        assert reason.detail in str(refusal(image))
    else:
        assert exam(image).series
    return reason and reason.detail


@pytest.mark.parametrize(
    ("kind", "description"), [(kind, text) for kind in UNSUITABLE for text in UNSUITABLE[kind]]
)
def test_by_description(kind, description):
    assert detail(SeriesDescription=description) == kind


@pytest.mark.parametrize("description", ANATOMY)
def test_anatomy_is_kept(description):
    assert detail(SeriesDescription=description) is None


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ImageType": ["DERIVED", "SECONDARY"]}, None),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "OTHER", "R", "IR"]}, None),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localizer"),
        ({"ImageType": ["DERIVED", "SECONDARY", "PROJECTION IMAGE"]}, "projection"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND"]}, "phase or parameter map"),
        ({"DiffusionBValue": 1000.0}, "diffusion"),
        ({"DiffusionBValue": 0.0}, None),
        ({"ScanningSequence": ["EP", "SE"]}, "echo-planar"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "colour map"),
        ({"SeriesDescription": "Ax T2", "ProtocolName": "Brain with DWI and MRA"}, None),
        ({"ProtocolName": "DWI"}, "diffusion"),
        ({"BodyPartExamined": "CSPINE"}, None),
        ({"Modality": None}, None),
        ({"Modality": None, "SOPClassUID": pydicom.uid.CTImageStorage}, "not MR"),
        ({"Modality": "PT"}, "not MR"),
        ({"SOPClassUID": pydicom.uid.MRSpectroscopyStorage}, "no image"),
        (
            {"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage, "Manufacturer": "brainslice"},
            "brainslice's own result",
        ),
    ],
)
def test_by_other_attributes(attributes, expected):
    assert detail(**attributes) == expected


@pytest.mark.parametrize(
    ("pattern", "code"),
    [
        ("unsuitable_brain_mr/**/*.*", "unsuitable_series"),
        ("not_brain_mr/[!m]*.dcm", "not_brain_mr"),
        ("not_brain_mr/DICOMDIR", "not_brain_mr"),
        ("healthy/*.dcm", None),
        ("healthy/*/*0010.dcm", None),
        ("nema_syntaxes/*UNC.dcm", None),
        ("ge_flair_1996.dcm", None),
    ],
)
def test_real_headers(data, pattern, code):
    paths = list((data / "dicom").glob(pattern))
    assert paths
    for path in paths:
        reason = unsuitable(pydicom.dcmread(path, stop_before_pixels=True, force=True))
        assert (reason and reason.code) == code, path
        if code:
            assert refusal(path).code == code, path
