import json

import numpy as np
from PIL import Image
from typer.testing import CliRunner

from bitspot.cli import app
from bitspot.images import read_colour
from tests.bitspot.datasets.samples import table, write


def run(*arguments):
    return CliRunner().invoke(app, ["data", *map(str, arguments)])


def test_odd_shapes_and_rare_labels_are_pointed_out(tmp_path):
    rows = [f"a.png,cap,{x},10,20,{20 + x % 5}" for x in range(30)] + [
        "a.png,cap,5,50,90,10",
        "a.png,cpa,1,1,20,20",
    ]
    facts = json.loads(run(write(tmp_path, {"x.csv": table(*rows)}), "--json").stdout)
    assert facts["boxes"] == {"cap": 31, "cpa": 1} and facts["sizes"]["cap"]["width"] == [20, 20, 90]
    shapes, few = facts["advice"]
    assert "1 of 31" in shapes and "90×10 at (5, 50)" in shapes and few.startswith("cpa has too few")
    assert "too few" in run(tmp_path).stdout


def test_the_sheet_shows_each_box_in_its_own_colours(tmp_path):
    folder = write(tmp_path / "d", {"x.csv": table("é.png,cap,0,20,40,40")}, [])
    picture = Image.new("RGB", (200, 100), (0, 0, 200))
    picture.paste((200, 0, 0), (0, 20, 40, 60))
    picture.save(folder / "é.png")
    assert run(folder, "--sheet", tmp_path / "s.png").exit_code == 0
    sheet = read_colour(tmp_path / "s.png")
    rows, columns = np.nonzero((sheet == (0, 0, 200)).all(axis=2))
    outline = np.nonzero((sheet == (0, 230, 0)).all(axis=2))
    for inner, outer in zip((rows, columns), outline, strict=True):
        assert 0 < inner.min() - outer.min() < 8 and 0 < outer.max() - inner.max() < 8
    before = (folder / "é.png").read_bytes()
    assert "never replaced" in str(run(folder, "--sheet", folder / "é.png").exception)
    assert (folder / "é.png").read_bytes() == before
