PYTHON ?= python3
BIN := .venv/bin
PACKAGES := analysis cluster corpus features jobs storage

.PHONY: demo test soak installs lint format

demo: .venv/.models
	$(BIN)/memetrics demo --workspace memetrics-demo

# Many tests wait on servers, so two files run at a time.
test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# Every fault on every step, random kills, and then the ordinary tests on the Dask that dask-cuda pins.
soak: .venv/.dev .venv/pinned
	PYTHONPATH=$(CURDIR)/.venv/pinned $(BIN)/pytest -m soak
	PYTHONPATH=$(CURDIR)/.venv/pinned $(BIN)/pytest

# The last commit, from a wheel and from a git URL, each in a new environment.
installs: .venv/.dev
	$(BIN)/pytest -n 2 -m installs

.venv/pinned: | .venv/.dev
	$(BIN)/pip install --quiet --target $@ 'dask-cuda==26.10.*' 'python-dateutil<3' # botocore's limit

# mypy and import-linter find the namespace through a link named memetrics.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/types && ln -sfn ../.. .venv/types/memetrics
	cd .venv/types && ../bin/mypy --config-file ../../pyproject.toml $(PACKAGES:%=-p memetrics.%)
	cd .venv/types && ../bin/lint-imports --config ../../pyproject.toml

format: .venv/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

.venv/.models .venv/.dev: .venv/.%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
