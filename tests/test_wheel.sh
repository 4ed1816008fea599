#!/usr/bin/env bash
# Builds the source archive, a wheel from it, and tests that wheel in a new environment.
# Usage: tests/test_wheel.sh PYTHON [oldest]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" -m venv "$scratch/venv"
python="$scratch/venv/bin/python"
"$python" -m pip install --quiet 'pip>=25.1' build
"$python" -m build --outdir "$scratch/dist" "$checkout" > "$scratch/build.log"

cd "$scratch"
cp -r "$checkout"/{tests,benchmarks,examples,docs,README.md,pyproject.toml} .
touch pins.txt
if [ -n "${2:-}" ]; then
    "$python" -c 'import re, tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
for need in sum(project["optional-dependencies"].values(), project["dependencies"]):
    print(re.sub(r"\[.*\]", "", need).replace(">=", "=="))' > pins.txt
fi
"$python" -m pip install --quiet --constraint pins.txt --group test dist/*.whl
"$python" -m pip list 2> /dev/null | grep -iE '^(numpy|scipy|river|narwhals|tqdm|duckdb|dask|matplotlib|scikit-learn) '
OPENBLAS_NUM_THREADS=1 "$python" -m pytest -q -n auto tests README.md docs
