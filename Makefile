# Each target installs what it needs into $(VENV), and builds the extensions in place.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# cython-lint runs pycodestyle by name.
lint: export PATH := $(abspath $(BIN)):$(PATH)

.DEFAULT_GOAL := demo
.PHONY: demo test test-wheel lint docs bench peers build clean

demo: build $(VENV)/.demo
	$(BIN)/python -m streamlearn

test: build $(VENV)/.test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto

test-wheel:
	tests/test_wheel.sh $(PYTHON) $(OLDEST)

docs: build $(VENV)/.docs
	$(BIN)/mkdocs build --quiet --strict

lint: build $(VENV)/.lint $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(find streamlearn -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --concise --ignore-missing-stub \
		--allowlist .ci/stub-allowlist --ignore-unused-allowlist \
		$$(find streamlearn -name '*.pyx' | sed 's/\.pyx$$//; s,/,.,g')

bench: build $(VENV)/.bench
	$(BIN)/asv machine --yes > /dev/null
	$(BIN)/asv run --python=same --show-stderr $(ASV)

peers: build $(VENV)/.peers $(VENV)/moa
	MOA_PYTHON=$(VENV)/moa/bin/python $(BIN)/python -m benchmarks.peers $(PEERS)

# MOA's jar, and the bridge to Java. capymoa's other needs clash with ours.
$(VENV)/moa: | $(BIN)/python
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --no-deps capymoa jpype1 packaging

build: $(VENV)/.build
	$(BIN)/python setup.py --quiet build_ext --inplace

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'

# One stamp for each dependency group of pyproject.toml, installed with the package's own needs.
.PRECIOUS: $(VENV)/.%
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("$<", "rb"))["project"]["dependencies"], sep="\n")' > $(VENV)/requirements.txt
	$(BIN)/python -m pip install --quiet --requirement $(VENV)/requirements.txt --group $*
	touch $@

clean:
	rm -rf build dist site .asv *.egg-info
	find streamlearn -name '*.so' -delete

include checked.mk
