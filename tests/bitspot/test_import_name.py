import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import detectors, ga, lbp, opencl
import bitspot, bitspot.ga.trainer, bitspot.opencl.devices
assert {one.OWNER for one in (detectors, ga, lbp, opencl)} == {"user"}
print(len(bitspot.load("eye-8").detect(bitspot.sample_image(), threshold=0)))
"""


def test_a_user_s_own_modules_with_our_folders_names_do_no_harm(tmp_path):
    (tmp_path / "detectors").mkdir()
    for name in ("lbp.py", "ga.py", "opencl.py", "detectors/__init__.py"):
        (tmp_path / name).write_text('OWNER = "user"')
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert int(subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=environment)) > 0
