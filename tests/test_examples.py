import os
import re
import signal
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


@pytest.mark.skipif(os.name != "posix", reason="elsewhere SIGTERM cannot be caught")
def test_the_service_resumes_and_stops_cleanly_on_sigterm(tmp_path):
    path = tmp_path / "model"
    streamlearn.save(streamlearn.metric_learning.KNNClassifier(window_size=77), path)
    command = [sys.executable, FOLDER / "service.py", path, "--passes", "10000"]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as service:
        first_lines = [service.stdout.readline().split()[:1] for _ in range(2)]
        service.send_signal(signal.SIGTERM)
        last_lines = service.stdout.read()
    assert first_lines == [["Resumed"], ["Checkpoint"]]
    assert service.returncode == 0 and "Saved and stopped" in last_lines
    model = streamlearn.load(path)
    assert model.window_size == 77 and len(model.predict_proba_one({})) == 7
    assert list(tmp_path.iterdir()) == [path]


def test_the_demo_beats_river_on_both_streams(tmp_path):
    lines = run(tmp_path, "-m", "streamlearn").splitlines()
    found = [re.search(r"([\d.]+)% accurate +log loss ([\d.]+)", line) for line in lines]
    scores = [tuple(map(float, match.groups())) for match in found if match]
    assert len(scores) == 4
    for theirs, ours in scores[:2], scores[2:]:
        assert ours[0] > theirs[0] and ours[1] < theirs[1]
