import zipfile

import pytest

from bitspot.datasets import archive, load_dataset, training_photos
from tests.bitspot.datasets.samples import BOXES, LABELS, boxes_of, coco, write


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in files.items():
            file.writestr(name, data)
    return path


def contents(folder, prefix=""):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("format", sorted(set(LABELS) - {"opencv"}))
def test_a_zip_reads_as_its_folder(tmp_path, format):
    files = contents(write(tmp_path / "d", LABELS[format]), "test-tubes\\") | {"__MACOSX/._a.xml": "junk"}
    dataset = load_dataset(zipped(tmp_path / "x.zip", files), purpose="train")
    assert (boxes_of(dataset, tmp_path / "x.zip" / "test-tubes"), dataset.problems) == (BOXES, [])
    assert dataset.photos[0].read_colour().shape == (100, 200, 3)


def test_labels_alone_find_the_images_beside_their_zip(tmp_path):
    write(tmp_path / "test-tubes", {})
    dataset = load_dataset(zipped(tmp_path / "job.zip", LABELS["cvat"]), purpose="train")
    assert boxes_of(dataset, tmp_path / "test-tubes") == BOXES


def test_a_zipped_test_part_stays_out_of_training(tmp_path):
    folder = write(tmp_path / "d", {"train.json": coco("a.png"), "test.json": coco("b é.JPG")})
    dataset = load_dataset(zipped(tmp_path / "x.zip", contents(folder)))
    assert [photo.name for photo in training_photos(dataset, folder)[0]] == [
        str(tmp_path / "x.zip" / "a.png")
    ]
    with pytest.raises(ValueError, match="only a test part"):
        load_dataset(
            zipped(tmp_path / "test.zip", contents(write(tmp_path / "v", LABELS["voc"]))), purpose="train"
        )


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"../a.txt": "0"}, "leads out"),
        ({"a\\..\\..\\a.txt": "0"}, "leads out"),
        ({"a.txt": bytes(1 << 20)}, "200 times its own size"),
        ({"a.txt": "0", "./a.txt": "1"}, "two different files"),
        ({"labels.json": '{"images": ['}, r"x\.zip.labels\.json:1"),
    ],
)
def test_bad_zips_are_refused(tmp_path, monkeypatch, files, reason):
    monkeypatch.setattr(archive, "_ALWAYS_ALLOWED", 1000)
    with pytest.raises(ValueError, match=reason):
        load_dataset(zipped(tmp_path / "x.zip", files))


def test_a_truncated_zip_is_named(tmp_path):
    path = zipped(tmp_path / "x.zip", LABELS["voc"])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=r"x\.zip cannot be unpacked"):
        load_dataset(path)
