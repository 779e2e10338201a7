from dataclasses import replace

import numpy as np
import pytest
from bitspot.detectors.look_features import reader_for
from bitspot.detectors.model import Label
from bitspot.ga.twostage.choices import BUILDS
from bitspot.ga.twostage.network import Pass
from bitspot.ga.twostage.poses import Symmetry, match, moved, object_poses, poses_of, turned
from bitspot.ga.twostage.render import Canvas, plain_shots, render
from bitspot.ga.twostage.school import School
from bitspot.ga.twostage.shelf import Library
from bitspot.lbp.buffers import padded
from bitspot.lbp.products import multiply_floats

from bitspot import Box, Photo
from tests import look_twins, twins
from tests.random_models import random_colour_plane, random_model


def scene(rng):
    boxes = (Box("thing", 20, 30, 24, 12),)
    image = rng.integers(0, 256, (16, 20, 3), np.uint8).repeat(5, 0).repeat(5, 1)
    photo = Photo("scene", lambda: twins.split(image)[0].astype(np.uint8), boxes, read_colour=lambda: image)
    return image, Library([photo], ["thing"], 1, True, 1 << 30, 1).shelf(0)


def lesson(rng):
    """A fresh network's forward pass on boxes whose patches' steps are whole."""
    colours, build = (random_colour_plane(rng), random_colour_plane(rng)), BUILDS[1]._replace(context=32)
    tests = np.array([plane.tests for plane in colours]).reshape(-1, 4)
    school, reader, (image, shelf) = (
        School(build, 2, tests, [0]),
        reader_for(build.planes, build.block, 2),
        scene(rng),
    )
    boxes = rng.integers((30, 30, 2, 2), (60, 50, 8, 8), (8, 4)) * (1, 1, 6, 6)
    canvas = Canvas((reader.side,) * 2, (reader.side / 2,) * 2, reader.margin)
    patches, one = (
        render(shelf, plain_shots(poses_of(0, boxes)), canvas, tests),
        Pass(school.network, len(boxes)),
    )
    return school, colours, image, boxes, one, one.forward(patches, 256 * boxes[:, 2] // boxes[:, 3])


def test_training_sees_and_computes_what_a_scan_does():
    school, colours, image, boxes, _, outputs = lesson(rng := np.random.default_rng(0))
    model = random_model(rng)
    tables = tuple(replace(table, label=0) for table in model.tables)
    labels = (Label("a"), Label("b"))
    model = replace(
        model, planes=model.planes + colours, labels=labels, tables=tables, look=school.look(1, 1)
    )
    corners = 16 * np.hstack([boxes[:, :2] - boxes[:, 2:] // 2, boxes[:, :2] + boxes[:, 2:] // 2])
    expected = [look_twins.outputs(model, image, box) - (0, 0, 0, 0, 192, 192) for box in corners.tolist()]
    assert outputs[:, :6].tolist() == np.array(expected).tolist() and np.std(expected) > 10


def test_the_gradient_is_the_chain_rule():
    school, _, _, _, one, outputs = lesson(rng := np.random.default_rng(1))
    network, slope = school.network, rng.normal(0, 0.01, outputs.shape).astype(np.float32)
    one.backward(slope.copy())
    found, reader = network.split(one.gradient), network.reader
    for index, shape in reversed(list(enumerate(network.shapes))):
        slope, below = slope.reshape(-1, shape.outputs), one._levels[index].reshape(-1, shape.inputs)
        assert found.biases[index] == pytest.approx(slope.sum(axis=0), abs=1e-5)
        assert found.matrices[index] == pytest.approx(below.T @ slope / 2**shape.shift, abs=1e-4)
        slope = slope @ network.weights.matrices[index].T / 2**shape.shift
        slope = np.where(below > 0, slope * (below < 127), np.minimum(slope, 0) / 64 * (index > 0))
    table, slope = np.zeros_like(found.table), slope.reshape(8, 64, 32)
    whole = reader.code_bytes - 64
    for row, offset in enumerate(reader.offsets):
        np.add.at(table, 16 * row + one._codes[:, reader.blocks + offset].astype(int), slope)
    for row in range(2):
        np.add.at(
            table,
            16 * (len(reader.offsets) + row) + one._codes[:, whole + row].astype(int),
            slope.sum(axis=1),
        )
    table[-1] = slope.sum(axis=(0, 1))
    assert found.table == pytest.approx(table, abs=1e-5) and table.std() > 1e-4


@pytest.mark.parametrize("shape", [(4, 1, 32), (8, 300, 96)])
def test_float_products_equal_numpy(shape):
    (rows, inner, columns), rng = shape, np.random.default_rng(0)
    left, right = (rng.integers(-9, 9, size).astype(np.float32) for size in ((rows, inner), (inner, columns)))
    out = padded((rows, columns), np.float32)
    multiply_floats(left, (inner, 1), right, shape, out)
    assert (out == left @ right).all()


@pytest.mark.parametrize(("angle", "flip"), [(0, 1), (0, -1), (np.pi / 2, 1), (0.6, -1)])
def test_moving_a_pose_by_its_match_lands_on_the_object_as_it_is_seen(angle, flip):
    _, shelf = scene(np.random.default_rng(0))
    true, nothing = turned(object_poses(shelf.objects), angle, flip), Symmetry(None, False)
    off = moved(true, np.array([[0.1, -0.2, 0.3, 0.1]]))
    matches = match(shelf, off, nothing)
    assert matches["label"] == 0 and matches["overlap"] == pytest.approx(0.9 / (1 + 1.2 * 1.3 - 0.9))
    assert moved(off, matches["sides"])[0].item() == pytest.approx(true[0].item(), abs=1e-3)


def test_a_turned_and_mirrored_pose_shows_the_turned_and_mirrored_patch():
    _, shelf = scene(np.random.default_rng(0))
    pose, canvas = poses_of(0, np.array([[50, 40, 16, 16]])), Canvas((16, 16), (16, 16), 0)
    poses = np.concatenate([pose, turned(pose, np.pi / 2), turned(pose, 0, -1)])
    plain, quarter, mirrored = render(shelf, plain_shots(poses), canvas, np.empty((0, 4))).grey
    assert (plain == shelf.frame(0).grey[32:48, 42:58]).all()
    assert (quarter == np.rot90(plain)).all() and (mirrored == plain[:, ::-1]).all()
