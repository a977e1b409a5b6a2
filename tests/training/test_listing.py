import pytest

from training.errors import DataError
from training.labels import class_order, tumor_free_class
from training.listing import list_samples

PLAIN = "path,label,group,split\na/1.png,glioma,p1,train\na/é 2.png,no_tumor,p2,test\n"


def listed(folder, text, encoding="utf-8"):
    (folder / "scans.csv").write_bytes(text.encode(encoding))
    return list_samples(folder / "scans.csv")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ", "),
        "Our scans,,,\n\n" + PLAIN + ",,,\n\n",
        PLAIN.replace("/", "\\"),
        PLAIN.replace("path,label,group", '"Path","LABEL",patient_id'),
        PLAIN.replace("glioma", "Glioma Tumour").replace("no_tumor", "No tumor"),
        PLAIN.replace("train", "Training"),
        PLAIN.replace("group", "Patient ID"),
        PLAIN.replace("group", "PatientID").replace("glioma", "glioma."),
    ],
)
def test_a_csv_as_spreadsheets_save_it_reads_as_the_plain_one(tmp_path, text):
    samples, labels = listed(tmp_path, text)
    assert labels == ["glioma", "no_tumor"]
    assert [(s.path, s.label, s.group, s.split) for s in samples] == [
        (tmp_path / "a/1.png", "glioma", "p1", "train"),
        (tmp_path / "a/é 2.png", "no_tumor", "p2", "test"),
    ]


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (PLAIN, "cp1252", "not UTF-8"),
        (PLAIN.replace("label", "class"), "utf-8", "header row"),
        (PLAIN.replace("glioma", ""), "utf-8", "line 2: the path or the label is empty"),
        (PLAIN.replace("test", "tset"), "utf-8", "line 3: the split is 'tset'"),
        (PLAIN.replace("group", "label"), "utf-8", "two columns named label"),
        (PLAIN.splitlines()[0], "utf-8", "no rows"),
    ],
)
def test_an_ambiguous_csv_gets_its_cause(tmp_path, text, encoding, cause):
    with pytest.raises(DataError, match=cause):
        listed(tmp_path, text, encoding)


def test_folders_give_splits_classes_and_patients(tmp_path):
    names = ["Training/yes/p1/a", "Training/yes/p2/a", "Testing/no/a", "Testing/no/.DS_Store"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [(s.split, s.label, s.group) for s in list_samples(tmp_path)[0]] == [
        ("test", "no_tumor", ""),
        ("train", "tumor", "p1"),
        ("train", "tumor", "p2"),
    ]


def test_the_tumour_free_class_is_asked_for_when_the_names_do_not_say():
    labels = {"control", "metastasis"}
    with pytest.raises(DataError, match="--tumor-free CLASS"):
        tumor_free_class(labels, None)
    assert class_order(labels, tumor_free_class(labels, "control")) == ("metastasis", "control")
    assert tumor_free_class(labels, "none") is None
    assert tumor_free_class({"Healthy", "metastasis"}, None) == "Healthy"
