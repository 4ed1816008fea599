import os
import subprocess
import sys
from pathlib import Path

import pytest

import streamlearn

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


def run(folder, *arguments):
    package_home = str(Path(streamlearn.__file__).parents[1])
    environment = os.environ | {"MPLBACKEND": "Agg", "PYTHONPATH": package_home}
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_and_reports(example, tmp_path):
    assert run(tmp_path, example).strip()


def test_the_demo_beats_river_on_both_streams(tmp_path):
    lines = run(tmp_path, "-m", "streamlearn").splitlines()
    scores = [float(line.split("%")[0].split()[-1]) for line in lines if "us a sample" in line]
    assert scores[1] > scores[0] + 2
    assert scores[3] > scores[2] + 15
