# Each target does the set-up that it needs, in .venv. Pass flags as: make train ARGS="--game breakout"
PYTHON ?= python3
NVCC ?= nvcc
BIN := .venv/bin
COMPILED_TESTS := tests/custom_ops tests/testbed/envs/test_in_graph.py tests/testbed/test_head_start.py
export TF_CPP_MIN_LOG_LEVEL ?= 3

.PHONY: train test test-slow test-clang lint fingerprints docs setup legacy benchmark parity asan check-cuda

train: .venv/.installed
	$(BIN)/python -m dqn_nature.train $(ARGS)

test: setup
	$(BIN)/python -m pytest --numprocesses 2 $(ARGS)

test-slow: setup
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[mujoco,ray]' minatar minigrid mlflow wandb
	$(BIN)/python -m pytest -m slow $(ARGS)

# The kernels' tests on a build by clang, which has a cache of its own.
test-clang: .venv/.installed
	ATARI_PAPERS_CACHE=build/clang NVCC= CXX=clang++ $(BIN)/python -m pytest $(COMPILED_TESTS) $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Marks the code as it stands as our own. Run it after a change that is to be released.
fingerprints: .venv/.installed
	$(BIN)/python -m testbed.support.fingerprints

# Open build/site/index.html. Any warning, such as a broken link or a missing name, is an error.
docs: .venv/.installed
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[docs]'
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site . build/site

setup: .venv/.installed
	$(BIN)/python -m custom_ops

# The original gym and atari-py. atari-py compiles from source, with cmake and zlib's headers.
legacy: .venv/.installed
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[legacy]'

# The peers have environments of their own, outside the checkout.
PEERS ?= $(HOME)/.cache/atari-papers/peers
benchmark: setup $(PEERS)/.installed $(PEERS)-dopamine/.installed
	$(BIN)/python benchmarks/speed.py --peer-python $(PEERS)/bin/python \
		--dopamine-python $(PEERS)-dopamine/bin/python $(ARGS)
	$(BIN)/python benchmarks/control.py --peer-python $(PEERS)/bin/python
	$(BIN)/python benchmarks/speed_of_options.py
	$(BIN)/python benchmarks/floors.py
	$(BIN)/python benchmarks/commands.py

parity: setup $(PEERS)/.installed $(PEERS)-dopamine/.installed
	$(BIN)/python benchmarks/parity/pfrl_parity.py --peer-python $(PEERS)/bin/python $(ARGS)
	$(BIN)/python benchmarks/parity/dopamine_parity.py --peer-python $(PEERS)-dopamine/bin/python

# The kernels' tests on a build with AddressSanitizer, which has a cache of its own. Needs g++.
asan: .venv/.installed
	export ATARI_PAPERS_CACHE=build/asan NVCC= CXX='g++ -fsanitize=address -g1' \
		LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0 && \
	$(BIN)/python -m custom_ops | grep '^build/asan/' && \
	$(BIN)/python -m pytest --capture=sys $(COMPILED_TESTS) -k 'not test_build and not cuda' $(ARGS)

# Needs only nvcc and a GPU: no Python, no TensorFlow.
check-cuda:
	mkdir -p build
	$(NVCC) -std=c++17 -O2 -arch=all-major -o build/check-cuda \
		custom_ops/cc/math/rmsprop_graves.cu custom_ops/cc/math/rmsprop_graves_check.cu
	build/check-cuda

# Without isolation, or pip would install TensorFlow a second time only to run setup.py.
.venv/.installed: pyproject.toml requirements.txt setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip 'setuptools>=77'
	$(BIN)/pip install --no-build-isolation --editable '.[dev,notebook]'
	touch $@

$(PEERS)/.installed: benchmarks/requirements.txt
$(PEERS)-dopamine/.installed: benchmarks/requirements-dopamine.txt
$(PEERS)/.installed $(PEERS)-dopamine/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --requirement $^
	touch $@
