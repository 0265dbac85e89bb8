# Every target sets up what it needs in .venv. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
JOBS ?= auto
BIN := .venv/bin
LOW := .venv-lowest/bin
PYTEST := pytest -n $(JOBS) --dist worksteal
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# A little of every layer, in under two minutes on two cores.
QUICK := \
	tests/cli/test_commands.py \
	tests/compiler/test_errors.py \
	tests/compiler/test_rounding.py \
	tests/fpga/test_boards.py \
	tests/frontends/test_nir_file.py \
	tests/frontends/test_onnx_file.py \
	tests/host/test_serial.py::test_a_port_that_is_absent_silent_or_pulled_out_is_a_clear_error \
	tests/hw/test_runner.py::test_no_false_success \
	tests/learn/test_training.py::test_the_same_seed_gives_the_same_network \
	tests/machine \
	tests/network \
	tests/plot/test_pictures.py \
	tests/sim/sensors \
	tests/sim/test_paper.py \
	tests/sim/test_stimulus_file.py \
	tests/sim/test_trace_file.py \
	tests/test_api.py \
	tests/test_docs.py::test_links_lead_somewhere \
	'tests/test_docs.py::test_the_examples_of_a_page_run_in_order[README.md]' \
	tests/test_docstrings.py \
	tests/test_stored_formats.py \
	tests/test_tables.py
# With these, the tests also lean on scikit-learn, Numba's cache, joblib, Dask and Jupyter.
LIBRARIES := \
	tests/models/test_conventions.py \
	tests/test_code_cache.py \
	'tests/test_notebooks.py::test_a_part_runs_cleanly_and_draws[1_first_network]' \
	tests/test_parallel.py

.PHONY: coverage faults demo check test builds long torch lowest lint docs record

demo: .venv/.product
	$(BIN)/neurotile demo

check: .venv/.dev
	$(ONE_THREAD) $(BIN)/$(PYTEST) $(QUICK)

test: .venv/.dev
	$(ONE_THREAD) $(BIN)/$(PYTEST) -m 'not build and not long'

builds: .venv/.dev
	$(ONE_THREAD) $(BIN)/pytest -m 'build and not long' tests/fpga

long: .venv/.dev
	$(ONE_THREAD) $(BIN)/$(PYTEST) -m long

# Without PyTorch the whole file would skip, which pytest counts as a failure.
torch: .venv/.torch
	$(ONE_THREAD) $(BIN)/pytest tests/learn/test_torch.py
	$(BIN)/mypy

lowest: .venv-lowest/.dev
	$(LOW)/neurotile demo --out .venv-lowest/demo
	$(ONE_THREAD) $(LOW)/$(PYTEST) $(QUICK) $(LIBRARIES)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	rm -rf build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/docs
	@echo The manual starts at build/docs/index.html

# Freezes the public surface, as in `make record RELEASE=2`. An earlier record is never replaced.
record: .venv/.dev
	test -n '$(RELEASE)' && test ! -e tests/samples/$(RELEASE)/api.txt
	mkdir -p build tests/samples/$(RELEASE)
	PYTHONPATH=tests $(BIN)/python -m support.surface > build/api.txt
	mv build/api.txt tests/samples/$(RELEASE)/api.txt

faults: .venv/.dev
	$(BIN)/python tests/hw/inject_faults.py

coverage: .venv/.dev
	$(BIN)/python tests/hw/measure_coverage.py

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	touch $@ .venv/.product

# PyTorch is large, so one version is tested: the extra's lower bound.
.venv/.torch: .venv/.dev
	$(BIN)/pip install --quiet torch==2.13.0
	touch $@

# What users install is held at its lower bound. The tools that test it are the newest.
.venv-lowest/.dev: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	$(LOW)/pip install --quiet uv
	$(LOW)/uv pip compile --quiet --python $(LOW)/python --resolution lowest-direct --extra all \
		pyproject.toml > .venv-lowest/bounds.txt
	$(LOW)/uv pip install --quiet --python $(LOW)/python --constraint .venv-lowest/bounds.txt \
		--editable '.[test]'
	touch $@
