from functools import partial

import numpy as np
import pytest
from bitspot.detectors.scanner import Scanner
from bitspot.ga.assemble import Draft, assemble, bare_model
from bitspot.ga.builtin import builtin_photos
from bitspot.ga.builtin.faces import MODEL_PATH
from bitspot.ga.early_exit import ExitPlan
from bitspot.ga.facts import label_facts, rival_groups
from bitspot.ga.job import Plan
from bitspot.ga.recipe import Recipe
from bitspot.ga.sampling import camera, positives
from bitspot.ga.sampling.crops import tile_crops
from bitspot.ga.sampling.cutouts import CutoutSource
from bitspot.ga.sampling.mining import Miner
from bitspot.ga.targets import plan_rivals, plan_targets
from bitspot.ga.truth.matching import is_background
from bitspot.ga.truth.photos import Box, Photo
from scipy import ndimage

from tests.random_models import random_planes

EYES = ("left-eye", "right-eye")


def plan(photos, labels, **settings):
    facts = tuple(label_facts(photos, label, [label]) for label in labels)
    (target,) = plan_targets(facts, Recipe(**settings), Plan())
    return target


def synthesise(photos, target):
    return positives.Positives(photos, target, 1, 1 << 20).synthesise(2000, (0,))


def test_warping_matches_scipy():
    cutout = np.random.default_rng(0).integers(0, 256, (40, 40), np.uint8)
    image = np.empty(12 * 15, np.float32)
    positives._warp(cutout, np.array([8, 5, 1.25, 0.25, -0.25, 1.5], np.float32), 15, 12, image)
    expected = ndimage.affine_transform(
        cutout, [[1.5, 0.25], [-0.25, 1.25]], (5, 8), (12, 15), float, order=1
    )
    assert np.array_equal(image.reshape(12, 15), expected)


def test_camera_faults_match_the_twin():
    grey = np.random.default_rng(0).integers(0, 256, (20, 30)).astype(np.float32)
    conditions = np.array([0.5, 0.4, 0.7, 9, 0.3, -0.2, 2, 0], np.float32)
    out = np.empty(grey.size, np.uint8)
    camera.degrade(grey.flatten(), grey.flatten(), grey.shape, conditions, np.ones_like(camera.NOISE), out)
    blurred = ndimage.convolve(grey, np.outer([1, 2, 1], [1, 2, 1]) / 16)
    y, x = np.indices(grey.shape)
    light = 1 + 0.3 * (x / 30 - 0.5) - 0.2 * (y / 20 - 0.5)
    expected = (blurred + 0.4 * blurred * (1 - blurred / 255)) * 0.7 * light + 9 + 2
    assert np.abs(out.reshape(20, 30) - expected)[1:-1, 1:-1].max() <= 0.501


def test_positives_are_centred_on_the_box_at_the_scale_of_the_model():
    image = np.zeros((200, 300), np.uint8)
    image[70:110, 150:190] = 200
    photos = [Photo("square", image.copy, (Box("square", 150, 70, 40, 40),))]
    target = plan(photos, ("square",), size=(16, 16), context=2, augment=0)
    mean = synthesise(photos, target).mean(axis=0)
    assert np.add(ndimage.center_of_mass(mean), 0.5) == pytest.approx(
        np.divide(target.window.patch, 2), abs=0.05
    )
    assert mean.sum() / 200 == pytest.approx(8 * 8, rel=0.04)


def test_shadows_darken_some_positives_but_never_one_of_a_pair():
    photos = [Photo("", partial(np.full, (200, 200), 200, np.uint8), (Box("thing", 80, 80, 40, 40),))]
    target = plan(photos, ("thing",), augment=1)
    lit, shaded = (synthesise(photos, one).mean(axis=(1, 2)) for one in (target._replace(shadows=0), target))
    assert np.mean(shaded < lit) == pytest.approx(0.1, abs=0.03) and (shaded <= lit).all()
    assert plan(builtin_photos(5), EYES).shadows == 0


@pytest.mark.parametrize(("side", "context"), [(40, 1.3), (120, 1.0)])
def test_only_small_objects_get_surroundings_in_their_window(side, context):
    photos = [Photo("", partial(np.zeros, (200, 200), np.uint8), (Box("thing", 20, 20, side, side),))]
    window = plan(photos, ("thing",)).window
    assert window.cells[0] / (window.box[0] / 256) == pytest.approx(context, abs=0.01)


def test_ignore_regions_are_never_mined():
    image = np.full((120, 240), 40, np.uint8)
    image[:, 120:] = 220
    photos = [
        Photo("", image.copy, (Box("thing", 10, 10, 16, 16), Box("thing", 110, -50, 200, 220, ignore=True)))
    ]
    target = plan(photos, ("thing",), size=(8, 8), augment=0)
    patches = Miner(photos, target, 1).at_random(bare_model(target), 2000, (0,))
    assert len(patches) >= 2000
    middle = slice(target.window.reach + 3, target.window.reach + 5)
    assert patches[:, middle, middle].min(axis=(1, 2)).max() < 180


def test_windows_near_an_object_are_no_background():
    truth, none = np.array([[40.0, 40, 20, 20]]), np.empty((0, 4))
    boxes = np.array([[45, 40, 20, 20], [50, 40, 20, 20], [25, 25, 50, 50]])
    assert is_background(boxes, truth, none).tolist() == [False, True, True]


def test_the_other_eye_is_no_negative_but_the_other_arrow_is():
    eye = plan(builtin_photos(5), ("left-eye",))
    assert (eye.partners, eye.flipped, eye.mirrored_label) == (("right-eye",), ("right-eye",), None)
    read = partial(np.zeros, (50, 50), np.uint8)
    signs = [Photo(side, read, (Box(f"{side}-arrow", 5, 5, 20, 20),)) for side in ("left", "right")]
    arrow = plan(signs, ("left-arrow",))
    assert (arrow.partners, arrow.flipped) == ((), ())


def test_eyes_compete_with_each_other_but_not_with_faces():
    groups = rival_groups(builtin_photos(5), (*EYES, "face"))
    assert groups["left-eye"] == groups["right-eye"] != groups["face"]


def test_single_stage_labels_compete_only_at_about_one_size():
    sizes = {"red": (100, 100), "white": (190, 180), "other red": (110, 90), "rod": (30, 100)}
    photos = [Photo("", list, (Box(name, 0, 0, *size),)) for name, size in sizes.items()]
    groups = plan_rivals(tuple(label_facts(photos, name, [name]) for name in sizes))
    assert list(groups.values()) == [0, 1, 0, 2]


@pytest.mark.parametrize("seed", range(4))
def test_a_partners_table_scores_the_mirror_image_alike(seed):
    rng = np.random.default_rng(seed)
    target = plan(builtin_photos(2), EYES, size=(8, 6), context=1)
    planes = (*target.planes[:2], *random_planes(rng))
    cells = 48 * len(planes)
    exit_plan = ExitPlan(rng.permutation(cells), np.zeros((cells // 8, 2)))
    target = target._replace(window=target.window._replace(box=(8 * 256, 6 * 256)))
    draft = Draft(target, planes, rng.integers(0, 65536, cells, np.uint16), exit_plan, (0, 1))
    model = assemble([draft], [1], 0.01, dict.fromkeys(EYES, 0))
    assert len(model.planes) <= 2 * len(planes) - 2
    scanner, grey = Scanner(model), rng.integers(0, 256, (30, 40), np.uint8)
    levels = scanner.levels(grey.shape, (8, 8))
    (plain,), (flipped,) = (scanner.score_maps(image, levels) for image in (grey, grey[:, ::-1]))
    assert np.array_equal(plain[0], flipped[1][:, ::-1])


@pytest.mark.parametrize("loss", [0.01, 0.05])
def test_early_exit_loses_no_more_than_it_may_and_stops_backgrounds(loss):
    rng = np.random.default_rng(0)
    objects, backgrounds = (rng.binomial(8, chance, (30, 3000)).cumsum(axis=0) for chance in (0.7, 0.5))
    bounds = ExitPlan(np.arange(240), objects.astype(float)).bounds(145, loss)[:, None]
    reaching = objects[:, objects[-1] >= 145]
    assert 0 < np.mean((reaching < bounds).any(axis=0)) <= loss
    assert np.mean((backgrounds < bounds)[:15].any(axis=0)) > 0.9


def test_objects_beyond_the_memory_budget_are_streamed_so_that_each_can_be_drawn():
    def numbered(first):
        return np.arange(first, first + 10, dtype=np.uint8).repeat(20)[None].repeat(20, 0)

    boxes = tuple(Box("dot", 20 * place + 5, 5, 10, 10) for place in range(10))
    photos = [Photo("", partial(numbered, first), boxes) for first in range(0, 60, 10)]
    source, seen = CutoutSource(photos, plan(photos, ("dot",), size=8), 1, room=20_000), set()
    for seed in range(100):
        pixels = source.draw((seed,)).pixels
        assert 0 < pixels.nbytes <= 20_000
        seen.update(pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2].tolist())
    assert seen == set(range(60))


def test_crops_of_each_label_keep_their_own_shape():
    crops = [
        Photo("", partial(np.zeros, (height, width), np.uint8), (Box(label, 0, 0, width, height),), True)
        for label, width, height in [("car", 40, 10), ("person", 10, 30)] * 3
    ]
    shapes = {(box.label, box.width, box.height) for sheet in tile_crops(crops, 1) for box in sheet.boxes}
    assert shapes == {("car", 40, 10), ("person", 10, 30)}


def test_crops_keep_their_boxes_on_a_sheet():
    crops = [
        Photo(
            str(i),
            partial(np.full, (10, 20), 255 * (i % 2), np.uint8),
            (Box("car", 0, 0, 20, 10),) * (i % 2),
            True,
        )
        for i in range(7)
    ]
    (sheet,) = tile_crops(crops, 1)
    marked = np.zeros_like(sheet.read(), bool)
    for box in sheet.boxes:
        marked[box.y : box.y + box.height, box.x : box.x + box.width] = True
    assert len(sheet.boxes) == 3 and np.array_equal(marked, sheet.read() == 255)


def test_the_built_in_data_is_small_and_repeatable():
    assert MODEL_PATH.stat().st_size <= 1_500_000
    first, second = (photo.read() for photo in builtin_photos(2))
    assert np.array_equal(first, builtin_photos(1)[0].read()) and not np.array_equal(first, second)
