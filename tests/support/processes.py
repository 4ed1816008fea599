"""Runs a function of the tests in a new interpreter."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def command(function, *arguments):
    module, name = function.__module__, function.__name__
    code = f"import sys; from {module} import {name}; {name}(*sys.argv[1:])"
    return [sys.executable, "-X", "faulthandler", "-c", code, *map(str, arguments)]


def run(function, *arguments, timeout=900, **environment):
    """What the function printed. Its arguments arrive as text."""
    done = subprocess.run(
        command(function, *arguments),
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-6000:]
    return done.stdout
