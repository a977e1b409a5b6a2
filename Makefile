PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Installing the project again would bring back the CPU runtime, which overwrites the GPU one.
KEEP_GPU := if [ -e .venv/gpu ]; then $(MAKE) install-gpu; fi

.PHONY: serve test lint bench install install-gpu openapi sbom

serve: .venv/service
	$(BIN)/brainslice serve

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks

install: .venv/development

install-gpu: .venv/service
	$(BIN)/python -m pip uninstall --quiet --yes onnxruntime onnxruntime-gpu
	$(INSTALL) 'onnxruntime-gpu[cuda,cudnn]'
	touch .venv/gpu
	BRAINSLICE_DEVICE=cuda $(BIN)/python -c 'from app.inference.catalog import load; \
	from app.settings import Settings; print(load(Settings()).get().session.provider, "runs")'

openapi: .venv/service
	$(BIN)/python -m app.api.openapi > openapi/openapi.json

sbom: install
	$(BIN)/python -m venv --clear --without-pip build/runtime
	$(BIN)/python -m pip --python build/runtime install --quiet --no-compile --constraint constraints.txt .
	$(BIN)/python -m tools.sbom build/runtime > build/sbom.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/service: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@
	@$(KEEP_GPU)

.venv/development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[train,dev]'
	touch $@ .venv/service
	@$(KEEP_GPU)
