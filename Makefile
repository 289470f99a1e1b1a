PYTHON ?= python3
BIN := .venv/bin
PACKAGES := analysis cluster corpus features jobs pages results storage
# Many tests wait on servers, so two run at a time. tests/conftest.py says which share a process.
PYTEST := pytest -n 2 --dist loadgroup --no-loadscope-reorder

.PHONY: demo test soak floors dask-cuda atlas installs wheels lint docs format

demo: .venv/.models
	$(BIN)/memetrics demo --workspace memetrics-demo

test: .venv/.dev
	$(BIN)/$(PYTEST)

# Every fault on every step, random kills, every real caption through the tokenizers, and some tests at full size.
soak: .venv/.dev
	$(BIN)/pytest -m soak

# The tests on the oldest versions that pyproject.toml allows. That Dask is the one that dask-cuda pins.
floors: dask-cuda
	.venv/floors/bin/$(PYTEST)

# Our calls to dask-cuda, against the real package. It needs no GPU.
dask-cuda: .venv/floors/.installed
	.venv/floors/bin/pytest -m dask_cuda tests/cluster

.venv/floors/.installed: pyproject.toml
	$(PYTHON) -m venv .venv/floors
	sed -nE 's/^ *"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > .venv/floors/versions.txt
	.venv/floors/bin/pip install --quiet --constraint .venv/floors/versions.txt --editable '.[dev,gpu]'
	touch $@

# The hand-over to Embedding Atlas, against the real program. It stays apart, since it brings many libraries.
atlas: .venv/.dev
	$(PYTHON) -m venv .venv/atlas && .venv/atlas/bin/pip install --quiet --editable '.[atlas]'
	PATH="$$PATH:$(CURDIR)/.venv/atlas/bin" $(BIN)/pytest -m atlas tests/pages/explorer

# The last commit, from a wheel and from a git URL, each in a new environment.
installs: .venv/.dev
	$(BIN)/pytest -n 2 -m installs

# What benchmarks/gpu.py needs on a GPU host that has torch, transformers, timm and scikit-learn, but no network.
GPU_PYTHON ?= 3.12
wheels: .venv/.dev
	rm -rf wheels build
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir wheels . && rm -r build
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --python-version $(GPU_PYTHON) --dest wheels \
		$(foreach glibc,_2_28 _2_17 2014,--platform manylinux$(glibc)_x86_64) --requirement benchmarks/gpu-wheels.txt

# mypy and import-linter find the namespace through a link named memetrics.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/types && ln -sfn ../.. .venv/types/memetrics
	cd .venv/types && ../bin/mypy --config-file ../../pyproject.toml $(PACKAGES:%=-p memetrics.%)
	cd .venv/types && ../bin/lint-imports ../../pyproject.toml

# Any warning fails the build, and so does a link to a page, a heading or a file that is not there.
docs: .venv/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

format: .venv/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

.venv/.models .venv/.dev: .venv/.%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
