# `make benchmark ARGS="-P suite=snap"` passes parameters on to `mlflow run`.
PYTHON ?= python$(shell cat .python-version)
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export MLFLOW_DISABLE_TELEMETRY ?= true

.PHONY: benchmark test lint install lock ocpa speed workload

benchmark: install
	"$(BIN)/mlflow" run . -e benchmark --env-manager local $(ARGS)

test: lint
	"$(BIN)/pytest" --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

# ocpa pins an old pm4py, so it needs a separate environment.
LOGS ?= collab-artificial1 collab-healthcare collab-real4 collab-artificial5
ocpa: install .venv-ocpa/installed
	"$(BIN)/python" benchmarks/ocpa_parity.py .venv-ocpa/bin/python $(LOGS)

speed: install $(foreach peer,pm4py skpm rustxes processtransformer autogluon,.venv-$(peer)/installed)
	"$(BIN)/python" benchmarks/speed/compare.py
	PYTHONPATH="$(CURDIR)" "$(BIN)/python" benchmarks/speed/interfaces.py
	"$(BIN)/python" benchmarks/speed/predictions.py
	"$(BIN)/python" benchmarks/speed/default_run.py
	"$(BIN)/python" benchmarks/speed/growth.py
	"$(BIN)/python" benchmarks/speed/rerun.py .ppm-zoo/rerun

workload: install .venv-chronos/installed
	PYTHONPATH="$(CURDIR)/.venv-chronos" "$(BIN)/python" -m benchmarks.workload $(ARGS)

# Chronos-2 runs on the project's PyTorch and Transformers, so this directory holds only what they lack.
.venv-chronos/installed: | .venv/installed
	"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --target .venv-chronos --no-deps $(chronos_requirements)
	touch $@

chronos_requirements := chronos-forecasting==3.0.0 accelerate==1.16.0 einops==0.8.2
ocpa_requirements := ocpa==1.3.4
pm4py_requirements := pm4py==2.7.23.11
skpm_requirements := skpm==0.1.0 lightgbm==4.7.0
rustxes_requirements := rustxes==0.2.11 pandas
# ProcessTransformer was written for Keras 2.
processtransformer_requirements := processtransformer==0.1.3 tensorflow==2.15.1
# All learners of AutoGluon's default preset. fastai is installed without its vision and text dependencies.
autogluon_requirements := "autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3" torch==2.13.0 "fastcore<2" \
	fastdownload fastprogress fasttransform
autogluon_no_deps_requirements := fastai==2.8.7
# These two have no build for the project's Python.
processtransformer_python := python3.11
autogluon_python := python3.11

.venv-%/installed:
	$(or $($*_python),$(PYTHON)) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet $($*_requirements)
	$(if $($*_no_deps_requirements),.venv-$*/bin/pip install --quiet --no-deps $($*_no_deps_requirements))
	touch $@

lock: install
	"$(BIN)/python" scripts/lock_dependencies.py

# `make install UV_TORCH_BACKEND=cpu` installs the build of PyTorch without CUDA.
install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --constraint constraints.txt uv
	"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --constraint constraints.txt --editable ".[dev]" --group rivals
	touch $@
