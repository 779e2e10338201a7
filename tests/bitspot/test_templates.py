import pickle

import cv2
import numpy as np
import pytest
from bitspot.ga.memory import PhotoCache
from bitspot.ga.pasting import scenes
from bitspot.ga.pasting.stickers import photo_stickers, template_sticker
from bitspot.ga.preparation import prepare
from bitspot.ga.recipe import Recipe
from bitspot.ga.survey import survey
from bitspot.ga.truth.geometry import box_array, overlaps
from PIL import Image
from typer.testing import CliRunner

import bitspot
from bitspot import Box, Photo
from bitspot.cli.train import program
from bitspot.templates import load_templates
from tests.planted import clutter, planted_photos


def logo(side=120):
    """A blue disc with a yellow T, and a wide transparent margin."""
    image = np.zeros((120, 120, 4), np.uint8)
    cv2.circle(image, (60, 60), 40, (200, 60, 20, 255), -1)
    image[40:52, 36:84] = image[40:88, 54:66] = (0, 220, 255, 255)
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_NEAREST)


def on(background, pixels):
    return np.where(pixels[..., 3:] > 0, pixels[..., :3], background).astype(np.uint8)


def sticker_of(picture):
    return template_sticker(*load_templates(picture, (), ()))


def test_one_large_file_gives_a_detector_of_small_and_large_objects(tmp_path):
    cv2.imwrite(str(tmp_path / "Acme.png"), logo(2400))
    options = ["--template", tmp_path / "Acme.png", "--out", tmp_path / "m.bitspot", "--backend", "cpu"]
    result = CliRunner().invoke(program, [*map(str, options), "--samples", "700", "--rounds", "3"])
    assert result.exit_code == 0 and "pasted scenes" in result.stdout
    detector = bitspot.load(tmp_path / "m.bitspot")
    assert detector.labels == ("Acme",) and detector.info()["min_size"] <= 32
    for side in (54, 120, 300):
        scene = np.dstack([clutter(seed, (320, 400), 4, 30) for seed in range(3)])
        scene[10 : 10 + side, 50 : 50 + side] = on(scene[10 : 10 + side, 50 : 50 + side], logo(side))
        true = np.array([50 + side / 6, 10 + side / 6, side * 2 / 3, side * 2 / 3])
        assert overlaps(detector.detect(scene, false_alarms=3).boxes[0], true) > 0.6


@pytest.mark.parametrize("saved_as", ["RGBA", "palette", "16 bits", "on white", "turned"])
def test_a_template_is_cut_out_however_it_was_saved(tmp_path, saved_as):
    path, picture = tmp_path / "logo.png", Image.fromarray(cv2.cvtColor(logo(), cv2.COLOR_BGRA2RGBA))
    if saved_as == "16 bits":
        cv2.imwrite(str(path), logo().astype(np.uint16) * 257)
    elif saved_as == "on white":
        cv2.imwrite(str(path := path.with_suffix(".jpg")), on(255, logo()))
    elif saved_as == "turned":
        (exif := Image.Exif())[0x0112] = 6
        picture.rotate(90).save(path, exif=exif)
    else:
        (picture.quantize(8) if saved_as == "palette" else picture).save(path)
    sticker, expected = sticker_of(path), sticker_of(logo())
    assert sticker.size == pytest.approx([120, 120], abs=2)
    assert np.abs(on(0, sticker.pixels).astype(int) - on(0, expected.pixels)).mean() < 12
    assert (sticker.paper is not None) == (saved_as == "on white")


def test_a_coloured_field_is_part_of_an_opaque_template():
    assert sticker_of(on((40, 40, 200), logo())[20:100]).size == pytest.approx([120, 80], abs=1)


@pytest.mark.parametrize(
    "picture", [np.zeros((50, 50, 4), np.uint8), np.full((50, 50), 200, np.uint8), logo()[58:61]]
)
def test_a_template_with_nothing_in_it_is_named(picture):
    with pytest.raises(ValueError, match="template 1 shows nothing"):
        bitspot.train(template=picture)


def test_labels_come_from_files_or_the_user(tmp_path):
    paths = [tmp_path / "stop_sign.png", tmp_path / "logo.png"]
    for path in paths:
        cv2.imwrite(str(path), logo())

    def labels(names, known=()):
        return [template.boxes[0].label for template in load_templates(paths, names, known)]

    assert labels(()) == ["stop_sign", "logo"] and labels((), ["Stop Sign"]) == ["Stop Sign", "logo"]
    assert labels(["a"]) == ["a", "a"] and labels(["a", "b"]) == ["a", "b"]
    with pytest.raises(ValueError, match="one label, or one each"):
        labels(["a", "b", "c"])


def test_each_box_fits_its_pasted_object(monkeypatch):
    monkeypatch.setattr(scenes, "backdrop", lambda side, *_: np.zeros((side, side, 3), np.uint8))
    monkeypatch.setattr(scenes, "lit", lambda colours, *_: np.full(colours.shape, 255, np.float32))
    for name in ("mounted", "redrawn"):
        monkeypatch.setattr(scenes, name, lambda pixels, *_: pixels)
    for name, value in {"_DECOYS": 0, "_COVERED": 0, "_OBJECTS": 1}.items():
        monkeypatch.setattr(scenes, name, value)
    for photo in scenes.pasted_photos([sticker_of(logo())], [], 30, (0,)):
        x, y, width, height = cv2.boundingRect((photo.read() > 127).astype(np.uint8))
        ((left, top, across, down),) = box_array(photo.boxes)
        edges = np.clip([left, top, left + across, top + down], 0, 256)
        assert [x, y, x + width, y + height] == pytest.approx(edges, abs=1.5 + across / 50)
    assert np.array_equal(pickle.loads(pickle.dumps(photo)).read(), photo.read())


@pytest.mark.parametrize("side", [20, 900])
def test_a_boxed_object_is_cut_out_at_its_box(side):
    image = np.zeros((3 * side, 3 * side), np.uint8)
    image[side : side + side // 2, side : 2 * side] = 255
    rectangle, _ = photo_stickers(Photo("", image.copy), Box("bar", side, side, side, side // 2))
    assert cv2.boundingRect((rectangle.pixels[..., 0] > 127).astype(np.uint8)) == pytest.approx(
        (20, 50, 120, 60), abs=1
    )


def prepared(photos, **settings):
    recipe = Recipe(samples=500, **settings)
    labels = sorted({box.label for photo in photos for box in photo.boxes})
    return prepare(photos, survey(photos, True, 1), labels, recipe, PhotoCache(1 << 26), 1, 2)


def test_only_a_handful_of_objects_is_pasted_and_never_from_the_held_out_ones(monkeypatch):
    cut = []

    def noting(photo, box):
        cut.append(photo.name)
        return photo_stickers(photo, box)

    monkeypatch.setattr("bitspot.ga.pasting.examples.photo_stickers", noting)
    few = prepared(planted_photos(12))
    assert few.facts.objects > 60 and few.record["objects"] == 9 and not few.facts.colour
    assert len(cut) < 9 and not {photo.name for photo in few.validation} & set(cut)
    assert prepared(planted_photos(60)).facts.objects == 45
    assert prepared(planted_photos(12), size=8).facts.objects == 9


def test_a_few_large_crops_become_scenes_of_small_objects():
    crop = Photo("crop", on(90, logo(900))[..., 0].copy, (Box("logo", 0, 0, 900, 900),), crop=True)
    data = prepared([crop] * 3)
    (label,) = data.facts.labels
    assert not label.crops and label.sides.min() < 32 and all("pasted" in one.name for one in data.training)
