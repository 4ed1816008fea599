import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import streamlearn

FOLDER = Path(__file__).parents[1] / "examples"
EXAMPLES = sorted(FOLDER.glob("*.py"))
PACKAGE_HOME = str(Path(streamlearn.__file__).parents[1])
ENVIRONMENT = os.environ | {"MPLBACKEND": "Agg", "PYTHONPATH": PACKAGE_HOME}


def run(folder, *arguments):
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_and_reports(example, tmp_path):
    assert run(tmp_path, example).strip()


def test_the_demo_beats_river_on_both_streams(tmp_path):
    lines = run(tmp_path, "-m", "streamlearn").splitlines()
    found = [re.search(r"([\d.]+)% accurate +log loss ([\d.]+)", line) for line in lines]
    scores = [tuple(map(float, match.groups())) for match in found if match]
    assert len(scores) == 4
    for theirs, ours in scores[:2], scores[2:]:
        assert ours[0] > theirs[0] and ours[1] < theirs[1]
