import numpy as np
import pytest
from bitspot.detectors.baselines.results import Found
from bitspot.ga.builtin import face_scene
from scipy.stats import norm

import bitspot
from bitspot.evaluation.curves import converted, figure
from bitspot.evaluation.task import Truth
from bitspot.psychophysics import stimuli
from bitspot.psychophysics.efficiency import IDEAL, _one_hot, d_prime, efficiencies, read_out
from bitspot.psychophysics.experiments import Laboratory, contrast_scales
from bitspot.psychophysics.probit import TOO_LITTLE, fit_threshold, recall_threshold, staircase
from bitspot.psychophysics.saliency import saliency
from bitspot.psychophysics.stimuli import View
from tests.planted import PATTERN, SIDE, clutter, planted_detector


def simulate(chance, seed=0, objects=100, count=400):
    rng = np.random.default_rng(seed)
    return staircase(lambda rung, _: rng.random() < chance(rung), objects, count, rng)


def spot(x=40.0, y=40.0, side=80):
    rows, columns = np.mgrid[:side, :side] + 0.5
    return View(np.float32(200 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 50)), (20, 20), 0)


def centroid(pixels):
    return [np.average(axis + 0.5, weights=pixels) for axis in np.indices(pixels.shape)[::-1]]


@pytest.mark.parametrize(("planted", "spread", "floor"), [(23.3, 3, 0.5), (9, 1.5, 0), (30, 5, 0.3)])
def test_a_planted_threshold_is_recovered(planted, spread, floor):
    def chance(rung):
        return floor + (0.98 - floor) * norm.cdf(
            (planted - rung) / spread + norm.ppf((0.75 - floor) / (0.98 - floor))
        )

    table = chance(np.arange(41))
    fits = [fit_threshold(simulate(table.__getitem__, seed), seed)[0] for seed in range(12)]
    assert np.mean([fit["value"] for fit in fits]) == pytest.approx(planted, abs=spread / 5)
    assert sum(fit["low"] <= planted <= fit["high"] for fit in fits) >= 10
    assert np.median([fit["high"] - fit["low"] for fit in fits]) < 1.5 * spread


def test_the_staircase_settles_at_79_percent():
    trials = simulate(lambda rung: 0.5 + 0.5 / (1 + np.exp((rung - 20) / 4)), count=6000)
    assert trials.correct.mean() == pytest.approx(0.5 ** (1 / 3), abs=0.015)
    assert set(np.bincount(trials.objects)) == {60}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("chance", "reason"),
    [
        (0, "never clearly 75%"),
        (0.5, "never clearly 75%"),
        (0.7, "never clearly 75%"),
        (0.95, "under 75%"),
        (1, "under 75%"),
    ],
)
def test_a_curve_that_never_crosses_gives_no_number(chance, reason, seed):
    fit = fit_threshold(simulate(lambda _: chance, seed), 0)[0]
    assert fit["value"] is None
    assert reason in fit["reason"]


@pytest.mark.parametrize("few", [{"objects": 5}, {"count": 30}])
def test_too_little_data_gives_no_number(few):
    assert fit_threshold(simulate(lambda rung: rung < 10, **few), 0)[0]["reason"] == TOO_LITTLE


def test_recall_threshold_is_where_a_tenth_of_the_found_are_lost():
    rungs = np.linspace(0, 40, 11)
    last_seen = np.append(np.linspace(10, 60, 500), np.full(100, -1))  # a tenth of the first 500 end by 15
    clean, found = last_seen >= 0, last_seen[:, None] >= rungs
    fit = recall_threshold(clean, found, rungs, 0)
    assert fit["value"] == pytest.approx(15, abs=0.1)
    assert 13 < fit["low"] < 15 < fit["high"] < 17
    assert recall_threshold(clean, found | True, rungs, 0)["reason"] == "kept at every level"
    assert recall_threshold(clean, found & False, rungs, 0)["reason"] == "not reached at any level"
    assert recall_threshold(clean[:9], found[:9], rungs, 0)["reason"] == TOO_LITTLE


def test_acuity_of_an_observer_with_known_jitter():
    rng = np.random.default_rng(1)

    class Jittery:
        def sighting(self, view):
            profile = np.maximum(view.pixels.sum(axis=0) - 100, 0)
            x = np.average(np.arange(80), weights=profile) + rng.normal(0, 0.3)
            return Found(np.array([[x, 0, 20, 20]]), np.array([[x, 0]]), *np.ones((3, 1)))

    threshold = Laboratory([spot()] * 200, [], 1000, 0).acuity(Jittery(), subpixel=True)["threshold"]
    assert threshold["value"] == pytest.approx(norm.ppf(0.75) * np.sqrt(2) * 0.3, rel=0.15)


def test_stimuli_keep_the_object_where_its_box_is():
    rng = np.random.default_rng(0)
    for zoom in (0.3, 1, 1.7):
        pixels = stimuli.cut(spot(30.3, 45.8).pixels, (30.3, 45.8), zoom, (60, 51))
        assert centroid(pixels) == pytest.approx((30, 25.5), abs=0.05)
    for view in (stimuli.shrunk(spot(), 7.3, rng), stimuli.tilted(spot(), 40, rng)):
        (box,) = view.truth().boxes
        assert centroid(view.pixels) == pytest.approx(box[:2] + box[2:] / 2, abs=0.05)
    for offset in (-1.3, 0.02):
        assert centroid(stimuli.shifted(spot(), offset).pixels) == pytest.approx((40 + offset, 40), abs=0.002)


def test_photon_noise_has_the_poisson_ratio():
    pixels = stimuli.photon_limited(
        View(np.full((200, 200), 90.0), (9, 9)), 25, np.random.default_rng(0)
    ).pixels
    assert (pixels.mean(), pixels.mean() / pixels.std()) == pytest.approx((90, 5), rel=0.02)


def test_contrast_its_energy_and_psnr_describe_the_pixels():
    rng = np.random.default_rng(0)
    (frame,) = stimuli.in_clutter(spot(), np.zeros((90, 90), np.float32), 0.1, 1, 0, rng)
    added = frame.pixels[30:50, 30:50] - 128
    scales = contrast_scales(figure(0.1, 0.05, 0.2), 400)
    assert scales["energy_db"]["value"] == pytest.approx(10 * np.log10(((added / 128) ** 2).sum()), abs=1e-3)
    assert scales["psnr_db"]["value"] == pytest.approx(10 * np.log10(255**2 / (added**2).mean()), abs=1e-3)
    assert scales["psnr_db"]["low"] < scales["psnr_db"]["value"] < scales["psnr_db"]["high"]
    assert converted(figure(2, 1, np.nan), lambda value: 1 / value) == {"value": 0.5, "low": None, "high": 1}


def test_only_moving_clutter_changes_between_frames():
    scene = View(clutter(0, (90, 90), 2, 40).astype(np.float32), (20, 20))
    still, moving = (
        stimuli.in_clutter(scene, None, 0.1, 2, speed, np.random.default_rng(0)) for speed in (0, 0.25)
    )
    assert (still[0].pixels == still[1].pixels).all()
    assert still[0].pixels.std() == pytest.approx(16, rel=1e-3)
    assert (moving[0].pixels - moving[1].pixels).std() > 10


def test_wiping_leaves_nothing_of_an_object():
    grey = clutter(0, (90, 90), 2, 40)
    wiped = stimuli.wipe(grey, np.array([[30, 40, 20, 10]]))
    assert np.ptp(wiped[40:50, 30:50]) == 0
    assert (wiped[:34] == grey[:34]).all()


def test_the_matched_filter_is_ideal_and_later_stages_lose():
    view = View(np.pad(PATTERN, 28, mode="edge").astype(np.float32), (SIDE, SIDE), 0)
    stages = efficiencies(planted_detector().model, planted_detector().model.tables, view, 0)["stages"]
    matched = stages["pixels"]
    assert matched["efficiency"]["low"] <= 1 <= matched["efficiency"]["high"]
    assert matched["d_prime"]["value"] == pytest.approx(IDEAL, rel=0.03)
    values = [stage["efficiency"]["value"] for stage in stages.values()]
    assert values == sorted(values, reverse=True)
    assert values[-1] > 0.01


def test_the_read_out_finds_a_known_d_prime_and_invents_none():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6000, 50)).astype(np.float32)
    features[1::2, :9] += 1
    assert d_prime(read_out(features, 2000)) == pytest.approx(3, rel=0.06)
    assert abs(d_prime(read_out(_one_hot(rng.integers(0, 16, (6000, 200), np.uint8)), 2000))) < 0.15


def heat_maps(count, paint):
    rng = np.random.default_rng(0)
    for _ in range(count):
        x, y = rng.integers(0, 20, 2)
        truth = Truth(
            np.array([[x, y, 21.0, 21]]), np.zeros(1, int), np.array([""]), np.array([[50, 0, 10, 50]]), [0]
        )
        heat = rng.integers(0, 200, (50, 60)).astype(np.float32)
        paint(heat, x + 10, y + 10)
        yield heat, truth


def test_a_random_map_scores_at_chance():
    figures = saliency(heat_maps(1000, lambda *_: None), 0.25, 0)
    assert figures["peak_on_target"]["chance"] == pytest.approx(np.pi * 5.25**2 / 2500, rel=0.05)
    for result in figures.values():
        width = result["high"] - result["low"]  # about four standard errors
        assert abs(result["value"] - result["chance"]) < width < 0.15


def test_a_perfect_map_scores_perfectly_whatever_is_ignored():
    def paint(heat, x, y):
        heat[:], heat[y, x], heat[:, 50:] = 0, 1, 9

    figures = {name: result["value"] for name, result in saliency(heat_maps(100, paint), 0.25, 0).items()}
    assert figures == pytest.approx(
        {
            "peak_on_target": 1,
            "roc_area": 1 - 1 / 5000,
            "normalised_saliency": 2499**0.5,
            "skipped@99": 1 - 1 / 2500,
        }
    )
    assert saliency(heat_maps(50, paint), 0.25, 0)["skipped@99"]["reason"] == TOO_LITTLE


def test_no_stage_of_a_real_model_beats_the_ideal_observer(monkeypatch):
    monkeypatch.setattr("bitspot.psychophysics.efficiency._PAIRS", 1500)
    face = face_scene((160, 160), ((60, 80, 40),), (0,)).astype(np.float32)
    model = bitspot.load("eye").model
    stages = efficiencies(model, model.tables, View(face, (30, 30), 0), 0)["stages"]
    assert 0.1 < stages["codes"]["efficiency"]["value"] < stages["level"]["efficiency"]["value"] < 1.1
