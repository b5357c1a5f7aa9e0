PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# The uv on PATH, or else one that is installed into .uv with $(PYTHON).
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
LOCAL_UV := $(filter .uv/bin/uv,$(UV))
INSTALL = "$(UV)" pip install --python .venv --compile-bytecode --constraints constraints.txt

.PHONY: run install test lint bench constraints

run: .venv/installed
	@"$(BIN)/plyscope" data
	"$(BIN)/dvc" repro
	@echo
	@echo "Reports:  results/ct/scan/report.html, and more in results/"
	@echo "Models:   models/ct and models/tape"
	@echo "Next:     source .venv/bin/activate; then plyscope ui, plyscope serve or dvc metrics show"

install: .venv/installed

test: .venv/installed
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed node_modules/.package-lock.json
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	npm run --silent lint

# PLYSCOPE_REAL_DATA, if set, names a directory with the labelled sets ct/sandstone and ct/weave.
REAL_SETS := $(if $(PLYSCOPE_REAL_DATA),sandstone weave)
bench: .venv/installed
	$(INSTALL) --quiet --editable ".[bench]"
	@"$(BIN)/plyscope" data
	"$(BIN)/dvc" repro ct-train
	"$(BIN)/python" benchmarks/ct_speed.py results/ct/model --scale
	"$(BIN)/python" benchmarks/ct_robustness.py results/ct/model
	"$(BIN)/python" benchmarks/ct_verdicts.py --model results/ct/model
	"$(BIN)/python" benchmarks/ct_accuracy.py rare data/ct $(foreach set,$(REAL_SETS),"$(PLYSCOPE_REAL_DATA)/ct/$(set)")
	"$(BIN)/python" benchmarks/ct_patches.py -o results/patches.png "synthetic, 1% voids=data/ct" \
		$(foreach set,$(REAL_SETS),"$(set)=$(PLYSCOPE_REAL_DATA)/ct/$(set)")

# Pin the latest release of every dependency, for all platforms.
constraints: | $(LOCAL_UV)
	"$(UV)" pip compile pyproject.toml --all-extras --universal --python-version $(shell cat .python-version) \
		--upgrade --no-header --no-annotate --quiet --output-file constraints.txt

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt | $(LOCAL_UV)
	$(INSTALL) --editable ".[all,dev]"
	@touch $@

# uv finds the interpreter that .python-version names, or downloads it.
.venv/pyvenv.cfg: .python-version | $(LOCAL_UV)
	"$(UV)" venv --clear .venv

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet --constraint constraints.txt uv
