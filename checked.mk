# The tests, on extensions built with bounds checks and AddressSanitizer. It needs GCC on Linux.
# The build lives in a copy of the tree, so it never replaces the normal extensions.
CHECKED := build/checked-tree
CHECKED_SOURCES := streamlearn tests benchmarks examples docs README.md LICENSE pyproject.toml setup.py
CHECKED_PYTHON := $(abspath $(BIN))/python
# Python is not built with the sanitizer, so its runtime goes in first, with C++'s for exceptions.
SANITIZER = $(shell gcc -print-file-name=libasan.so) $(shell gcc -print-file-name=libstdc++.so)

.PHONY: test-checked

test-checked: $(VENV)/.build $(VENV)/.test
	mkdir -p $(CHECKED)
	cd $(CHECKED) && rm -rf $(CHECKED_SOURCES)
	tar -cf - --exclude='*.so' --exclude=__pycache__ $(CHECKED_SOURCES) | tar -xf - -C $(CHECKED)
	cd $(CHECKED) && STREAMLEARN_BUILD=checked $(CHECKED_PYTHON) setup.py --quiet build_ext --inplace
	cd $(CHECKED) && LD_PRELOAD='$(SANITIZER)' PYTHONMALLOC=malloc OPENBLAS_NUM_THREADS=1 \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=2048 \
		PYTHONPATH=$(abspath $(CHECKED)) $(CHECKED_PYTHON) -m pytest -q --capture=sys $(TESTS)
