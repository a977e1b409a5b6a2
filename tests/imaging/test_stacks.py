"""How the files of a study are sorted into series."""

import random

import pytest
from numpy.testing import assert_array_equal
from pydicom import Dataset

from tests.dicoms import STUDY_UID, dataset, dicom, encode, enhanced, series
from tests.imaging.reading import decoded, exam, refusal, skipped, tissue, tissues

SLICES = tissues(5)
ONE_SERIES = {"SeriesInstanceUID": "2.25.7"}
REFORMAT = {"plane": "coronal", "ImageType": ["DERIVED", "PRIMARY", "MPR"]}


def shuffled(items):
    return random.Random(0).sample(items, len(items))


def uids(found):
    return [[one.instance_uid for one in stack.slices] for stack in found.series]


def uids_of(*stacks):
    return [[image.SOPInstanceUID for image in stack] for stack in stacks]


@pytest.mark.parametrize("plane", ["axial", "coronal", "sagittal"])
@pytest.mark.parametrize("numbers", [[None] * 5, [1] * 5, [5, 1, 4, 2, 3]])
def test_slices_are_ordered_by_position(plane, numbers):
    images = series(SLICES, plane=plane, step_mm=4)
    for image, number in zip(images, numbers, strict=True):
        image.InstanceNumber = number
    found = exam(*shuffled(images))
    assert uids(found) == uids_of(images)
    assert [one.position_mm for one in found.series[0].slices] == [0, 4, 8, 12, 16]
    assert (found.study_uid, found.series[0].files, found.skipped) == (STUDY_UID, 5, ())


def test_an_oblique_stack_with_rounding_noise_is_one_stack():
    images = series(SLICES)
    for index, image in enumerate(images):
        image.ImageOrientationPatient = [1, 0, 0, 0, round(0.8 + index * 1e-4, 4), -0.6]
        image.ImagePositionPatient = [-index, 3 * index, 4 * index]
    (stack,) = exam(*shuffled(images)).series
    assert [one.position_mm for one in stack.slices] == pytest.approx([0, 5, 10, 15, 20], abs=0.02)


@pytest.mark.parametrize("position", [None, [0, 0, 0]])
def test_without_positions_the_instance_numbers_decide(position):
    images = series(tissues(14), ImagePositionPatient=position)
    assert_array_equal(decoded(*shuffled(images)), tissues(14))
    assert {one.position_mm for one in exam(*images).series[0].slices} == {None}


def test_an_old_multi_frame_file_is_placed_by_its_spacing():
    image = dataset(tissue(), NumberOfFrames=3, SpacingBetweenSlices=6)
    image.PixelData *= 3
    assert [one.position_mm for one in exam(image).series[0].slices] == [0, 6, 12]


def test_the_same_file_twice_counts_once():
    images = series(SLICES)
    found = exam(*images, *images[:2])
    assert uids(found) == uids_of(images)
    assert [(entry.code, entry.files) for entry in found.skipped] == [("duplicate", 2)]


def test_one_uid_on_every_file_loses_no_slice():
    assert_array_equal(decoded(*series(SLICES, SOPInstanceUID="2.25.9")), SLICES)


def test_two_echoes_are_two_stacks_even_with_a_file_missing():
    both = {"SeriesDescription": "PD+T2 TSE", "RepetitionTime": 3000} | ONE_SERIES
    first, second = series(SLICES, EchoTime=15, **both), series(SLICES, EchoTime=100, **both)
    del first[2]
    found = exam(*shuffled(first + second))
    assert uids(found) == uids_of(first, second)
    assert [stack.sequence for stack in found.series] == ["pd", "t2"]


@pytest.mark.parametrize(
    "label", ["TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber"]
)
def test_two_time_points_are_two_stacks(label):
    first, second = (series(SLICES, **{label: number}, **ONE_SERIES) for number in (1, 2))
    assert uids(exam(*shuffled(first + second))) == uids_of(first, second)


def test_interleaved_acquisitions_stay_one_stack():
    images = series(SLICES)
    for index, image in enumerate(images):
        image.AcquisitionNumber, image.EchoTime = index % 2, 90 + index
    assert uids(exam(*images)) == uids_of(images)


def test_many_time_points_are_not_anatomy():
    images = [
        one for n in range(13) for one in series(SLICES[:2], AcquisitionNumber=n, **ONE_SERIES)
    ]
    assert "time series" in str(refusal(*images))


def test_phase_frames_are_left_out_of_an_enhanced_file():
    image = enhanced(series(SLICES) + series(tissues(10)[5:]))
    for group in image.PerFrameFunctionalGroupsSequence[5:]:
        group.MRImageFrameTypeSequence = [Dataset()]
        group.MRImageFrameTypeSequence[0].ComplexImageComponent = "PHASE"
    assert_array_equal(decoded(image), SLICES)
    assert skipped(exam(image)) == {("unsuitable_series", "phase or parameter map"): 1}


def test_a_planning_picture_inside_a_series_is_left_out():
    images = series(SLICES, **ONE_SERIES)
    found = exam(*series(SLICES[:1], plane="sagittal", **ONE_SERIES), *images)
    assert uids(found) == uids_of(images)
    assert skipped(found) == {("unsuitable_series", "localizer"): 1}


def test_an_unnamed_three_plane_localizer():
    planes = ("axial", "coronal", "sagittal")
    images = [one for plane in planes for one in series(SLICES[:3], plane=plane, **ONE_SERIES)]
    assert "localizer" in str(refusal(*images))


@pytest.mark.parametrize(
    ("reformat", "scored"),
    [
        ({"SeriesDescription": "T1 cor"}, 1),
        ({"SeriesDescription": "<MPR Range>"}, 1),
        ({"SeriesDescription": "T1 COR reformat", "ImageType": ["DERIVED", "SECONDARY"]}, 1),
        ({"SeriesDescription": "T1 cor", "ImageType": ["DERIVED", "SECONDARY"]}, 2),
        ({"SeriesDescription": "t1_mpr_cor", "ImageType": ["ORIGINAL", "PRIMARY"]}, 2),
        ({"SeriesDescription": "T1 cor +C"}, 2),
        ({"SeriesDescription": "FLAIR cor"}, 2),
        ({"SeriesDescription": "T1 cor", "RepetitionTime": 500}, 2),
        ({"SeriesDescription": "T1 cor", "FrameOfReferenceUID": "2.25.5"}, 2),
    ],
)
def test_a_reformat_is_skipped_only_when_its_source_is_scored(reformat, scored):
    source = series(SLICES, SeriesDescription="T1 MPRAGE", RepetitionTime=2300)
    images = series(SLICES, **(REFORMAT | reformat))
    found = exam(*images, *source)
    assert (len(found.series), len(found.skipped)) == (scored, 2 - scored)
    assert uids_of(source)[0] in uids(found)
    assert len(exam(*images).series) == 1


@pytest.mark.parametrize(
    ("spoil", "incomplete"),
    [
        (lambda whole: whole[:-100], [True, False]),
        (lambda whole: whole[: whole.index(b"\xe0\x7f\x10\x00")], [True, False]),
        (lambda whole: whole[: whole.index(b"\x28\x00\x02\x00") + 3], [True, False]),
        (lambda whole: whole[:300], [True, True]),
        (lambda whole: b"", [True, True]),
    ],
)
def test_an_unreadable_file_marks_the_series_it_may_belong_to(spoil, incomplete):
    *first, last = series(SLICES)
    found = exam(*first, spoil(encode(last)), *series(SLICES, SeriesNumber=2))
    assert [stack.missing_files for stack in found.series] == incomplete
    assert sum(entry.files for entry in found.skipped) == 1


def test_a_series_lost_whole_marks_the_others():
    assert exam(*series(SLICES), encode(enhanced(series(SLICES)))[:-9]).series[0].missing_files


def test_an_unreadable_file_of_an_unsuitable_series_marks_nothing():
    cut = dicom(tissue(), SeriesDescription="DWI")[:-100]
    assert not exam(*series(SLICES), cut).series[0].missing_files


@pytest.mark.parametrize(
    ("name", "count", "plane"),
    [
        ("philips_t1_mprage_sag", 170, "sagittal"),
        ("siemens_xa30_enhanced_t1_sag.dcm", 96, "sagittal"),
        ("studyforrest_t1_every10th", 38, "axial"),
    ],
)
def test_a_real_series_among_everything_else(data, name, count, plane):
    others = [data / "dicom/unsuitable_brain_mr", *(data / "dicom/not_brain_mr").glob("[!m]*")]
    found = exam(data / "dicom/healthy" / name, *others)
    (stack,) = found.series
    assert (len(stack.slices), stack.plane, stack.sequence) == (count, plane, "t1")
    assert not (stack.missing_files or found.child)
    positions = [one.position_mm for one in stack.slices]
    steps = [after - before for before, after in zip(positions, positions[1:], strict=False)]  # noqa: RUF007
    assert 0 < max(steps) < 1.01 * min(steps)
    assert skipped(found)["unsuitable_series", "localizer"] == 21
