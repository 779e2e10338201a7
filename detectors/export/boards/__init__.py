"""Whole programs for real boards, which go into the C export's examples."""

from pathlib import Path

from bitspot.detectors.export.job import Job, renderer

# By the names that both Espressif's and OpenMV's camera drivers give them.
_CAMERA_SIZES = {"QQVGA": (160, 120), "QVGA": (320, 240), "VGA": (640, 480)}


def camera_size(frame: tuple[int, int]) -> str:
    """Name the smallest usual size that covers `frame`, or else the largest."""
    covering = (name for name, (w, h) in _CAMERA_SIZES.items() if w >= frame[0] and h >= frame[1])
    return next(covering, "VGA")


def board_examples(job: Job) -> dict[str, str]:
    name = job.name
    values = {"frame": job.frame, "size": camera_size(job.frame), "colour": bool(job.model.colour_planes)}
    fill = renderer(Path(__file__).parent / "templates", {}, name=name, **values)
    return {
        f"examples/{name}_esp32cam/{name}_esp32cam.ino": fill("esp32cam.ino"),
        f"examples/{name}_pico/CMakeLists.txt": fill("pico.cmake"),
        f"examples/{name}_pico/main.c": fill("pico.c"),
    }
