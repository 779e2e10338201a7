"""Train the small CNN that a user would pick instead: python -m bench.peer SET_FOLDER OUT_FOLDER

ImageNet-pretrained MobileNetV3-Small-0.5, cut at stride 16, with a centre heat map and a box head at stride
8: 72,000 weights, in colour. It is FOMO's design plus box sizes. Images are shrunk so that the median object
is 36 px. Writes NAME.onnx, which `bench.objects` runs. Needs torch, onnx, safetensors and huggingface_hub.
"""

import argparse
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from bench.cnn import BOX_CHANNELS, GREY, STRIDE, UNIT_BOX

CROP, BATCH = 160, 16
GRID = CROP // STRIDE
MEDIAN_OBJECT = 36  # px
IGNORE = -1  # in place of a label


@cache
def pretrained() -> dict[str, torch.Tensor]:
    return load_file(hf_hub_download("timm/mobilenetv3_small_050.lamb_in1k", "model.safetensors"))


def loaded(module: nn.Module, name: str) -> nn.Module:
    prefix = f"{name}."
    module.load_state_dict(
        {k.removeprefix(prefix): v for k, v in pretrained().items() if k.startswith(prefix)}
    )
    return module


def convolution(name: str, stride: int = 1, depthwise: bool = False) -> nn.Module:
    outputs, inputs, side, _ = pretrained()[f"{name}.weight"].shape
    groups, bias = outputs if depthwise else 1, f"{name}.bias" in pretrained()
    return loaded(
        nn.Conv2d(inputs * groups, outputs, side, stride, side // 2, groups=groups, bias=bias), name
    )


def normalised(name: str, norm: str, stride: int = 1, depthwise: bool = False) -> nn.Module:
    layer = convolution(name, stride, depthwise)
    return nn.Sequential(layer, loaded(nn.BatchNorm2d(layer.out_channels), norm))


class Block(nn.Module):
    def __init__(self, place: str, stride: int, activation: nn.Module) -> None:
        super().__init__()
        at = f"blocks.{place}."
        expands = f"{at}conv_pwl.weight" in pretrained()
        first = [normalised(f"{at}conv_pw", f"{at}bn1"), activation] if expands else []
        depthwise = normalised(f"{at}conv_dw", f"{at}bn{1 + expands}", stride, depthwise=True)
        self.filter = nn.Sequential(*first, depthwise, activation)
        self.project = normalised(at + ("conv_pwl" if expands else "conv_pw"), f"{at}bn{2 + expands}")
        self.gate = None
        if f"{at}se.conv_reduce.weight" in pretrained():
            squeeze, expand = convolution(f"{at}se.conv_reduce"), convolution(f"{at}se.conv_expand")
            self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), squeeze, nn.ReLU(), expand, nn.Hardsigmoid())
        self.skips = expands and stride == 1

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.filter(x)
        y = self.project(y * self.gate(y) if self.gate else y)
        return x + y if self.skips else y


class Net(nn.Module):
    """(n, height, width, RGB) bytes in; four box channels and one logit per label out."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        relu, swish = nn.ReLU(), nn.Hardswish()
        stem = normalised("conv_stem", "bn1", 2)
        self.fine = nn.Sequential(
            stem, swish, Block("0.0", 2, relu), Block("1.0", 2, relu), Block("1.1", 1, relu)
        )
        self.coarse = nn.Sequential(
            Block("2.0", 2, swish), *(Block(p, 1, swish) for p in ("2.1", "2.2", "3.0"))
        )
        channels = sum(len(pretrained()[f"blocks.{place}.bn3.weight"]) for place in ("1.1", "3.0"))
        self.head = nn.Sequential(
            nn.Conv2d(channels, 48, 1, bias=False),
            nn.BatchNorm2d(48),
            relu,
            nn.Conv2d(48, 48, 3, 1, 1, groups=48, bias=False),
            nn.Conv2d(48, 48, 1, bias=False),
            nn.BatchNorm2d(48),
            relu,
            nn.Conv2d(48, BOX_CHANNELS + labels, 1),
        )
        self.head[-1].bias.data[BOX_CHANNELS:] = -4  # start by finding nothing

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        fine = self.fine(((pixels.float() - GREY[0]) / 58).permute(0, 3, 1, 2))
        return self.head(torch.cat([fine, functional.interpolate(self.coarse(fine), scale_factor=2)], 1))


class Scene(NamedTuple):
    image: np.ndarray  # RGB
    centres: np.ndarray  # (n, 2)
    sides: np.ndarray  # (n, 2)
    labels: np.ndarray  # (n,) indices, or IGNORE


class Example(NamedTuple):
    pixels: np.ndarray
    heat: np.ndarray  # (labels, GRID, GRID): 1 at an object's centre
    shape: np.ndarray  # the box channels' targets
    weight: np.ndarray  # of each cell's box
    counted: np.ndarray  # 0 in ignore regions


def sample(scene: Scene, labels: int, rng: np.random.Generator) -> Example:
    """A zoomed, flipped and relit crop, with its targets."""
    objects = scene.centres[scene.labels != IGNORE]
    if len(objects) and rng.random() < 0.7:
        middle = rng.choice(objects) + rng.uniform(-60, 60, 2)
    else:
        middle = rng.random(2) * scene.image.shape[1::-1]
    zoom = 2 ** rng.uniform(-0.4, 0.4) * np.array([rng.choice([-1, 1]), 1])
    shift = CROP / 2 - zoom * middle
    warp = np.c_[np.diag(zoom), shift + zoom / 2 - 0.5]
    crop = cv2.warpAffine(scene.image, warp, (CROP, CROP), borderValue=GREY)
    crop = cv2.convertScaleAbs(crop, alpha=2 ** rng.uniform(-0.4, 0.4), beta=rng.uniform(0, 15))
    heat, shape, weight = (np.zeros((n, GRID, GRID), "f") for n in (labels, BOX_CHANNELS, 1))
    counted, (rows, columns) = np.ones((1, GRID, GRID), "f"), np.mgrid[:GRID, :GRID] + 0.5
    for centre, sides, label in zip(scene.centres, scene.sides, scene.labels, strict=True):
        x, y = (zoom * centre + shift) / STRIDE
        width, height = np.maximum(sides * zoom[1] / STRIDE, 0.2)
        if label == IGNORE:
            counted[0, (abs(columns - x) < width / 2 + 0.5) & (abs(rows - y) < height / 2 + 0.5)] = 0
        elif 0 <= x < GRID and 0 <= y < GRID:
            across = (columns - int(x) - 0.5) / max(width / 6, 0.4)
            down = (rows - int(y) - 0.5) / max(height / 6, 0.4)
            peak = np.exp(-(across**2 + down**2) / 2)
            heat[label] = np.maximum(heat[label], peak)
            own = (peak > 0.2) & (peak / peak.sum() > weight[0])
            weight[0, own] = (peak / peak.sum())[own]
            log_sides = np.log(np.array([width, height]) * STRIDE / UNIT_BOX)
            shape[:, own] = np.stack(np.broadcast_arrays(x - columns, y - rows, *log_sides))[:, own]
    return Example(crop, heat, shape, weight, counted)


def read_scenes(folder: Path) -> tuple[list[Scene], int, float]:
    """Return the shrunk training photos, the number of labels, and the scale."""
    truth = json.loads((folder / "train.json").read_text())
    ids = [category["id"] for category in truth["categories"]]
    notes: dict[int, list[dict]] = {image["id"]: [] for image in truth["images"]}
    for note in truth["annotations"]:
        notes[note["image_id"]].append(note)
    sizes = [np.sqrt(np.prod(note["bbox"][2:])) for note in truth["annotations"] if not note["iscrowd"]]
    scale, scenes = min(1.0, MEDIAN_OBJECT / float(np.median(sizes))), []
    for image in truth["images"]:
        own, rgb = notes[image["id"]], cv2.imread(str(folder / image["file_name"]), cv2.IMREAD_COLOR_RGB)
        if rgb is None:
            raise SystemExit(f"cannot read {folder / image['file_name']}")
        corners, sides = np.hsplit(np.reshape([note["bbox"] for note in own], (-1, 4)) * scale, 2)
        labels = np.array([IGNORE if n["iscrowd"] else ids.index(n["category_id"]) for n in own], int)
        small = cv2.resize(rgb, None, None, scale, scale, cv2.INTER_AREA)
        scenes.append(Scene(small, corners + sides / 2, sides, labels))
    return scenes, len(ids), scale


def train(folder: Path, out: Path, steps: int) -> None:
    scenes, labels, scale = read_scenes(folder)
    torch.manual_seed(0)
    rng, net = np.random.default_rng(0), Net(labels).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps, pct_start=0.1)
    box_weights = torch.tensor([0.7, 0.7, 2, 2])[:, None, None]
    for _ in range(steps):
        batch = [sample(scenes[index], labels, rng) for index in rng.integers(len(scenes), size=BATCH)]
        pixels, heat, shape, weight, counted = (
            torch.from_numpy(np.stack(part)) for part in zip(*batch, strict=True)
        )
        output = net(pixels)
        chance, centres = output[:, BOX_CHANNELS:].sigmoid().clamp(1e-4, 1 - 1e-4), heat > 0.999
        # CenterNet's focal loss.
        missed = (1 - chance) ** 2 * chance.log()
        false = counted * (1 - heat) ** 4 * chance**2 * (1 - chance).log()
        misplaced = (output[:, :BOX_CHANNELS] - shape).abs() * weight * box_weights
        optimiser.zero_grad()
        ((misplaced.sum() - torch.where(centres, missed, false).sum()) / max(centres.sum(), 1)).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 10)
        optimiser.step()
        schedule.step()
    out.mkdir(parents=True, exist_ok=True)
    path, axes = str(out / f"{folder.name}.onnx"), {"pixels": {1: "height", 2: "width"}}
    torch.onnx.export(net.eval(), pixels[:1], path, input_names=["pixels"], dynamic_axes=axes, dynamo=False)
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"scale": str(scale)})
    onnx.save(model, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a folder with train.json")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=1800)
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    train(options.set, options.out, options.steps)
