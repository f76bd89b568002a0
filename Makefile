# Needs Python 3.15 or later, make and a C++ compiler. Every other tool goes into build/venv.

PYTHON ?= python3
# For the benchmarks' adelie, which needs NumPy 1.
ADELIE_PYTHON ?= python3.12
# The engines that run under the sanitizers. Each one more costs a further compilation.
SANITIZED_LEVELS ?= baseline
# The arguments of `python -m bench`.
SUITE ?= all

VENV := build/venv
BIN := $(CURDIR)/$(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
export PATH := $(BIN):$(PATH)

CPP_FILES := $(shell find cpp bench/cpp -name '*.cpp' -o -name '*.hpp')
PACKAGE_FILES := $(shell find CMakeLists.txt cpp python -name __pycache__ -prune -o -print)
EIGEN_PREFIX = $$(echo $(CURDIR)/$(VENV)/lib/*/site-packages/cmeel.prefix)
CONFIGURE = CMAKE_PREFIX_PATH="$(EIGEN_PREFIX)" $(BIN)/cmake -G Ninja -DCMAKE_BUILD_TYPE=Release
BUILD = $(BIN)/cmake --build
CTEST = $(BIN)/ctest --output-on-failure --no-tests=error --test-dir

.PHONY: demo test test-python test-cpp test-sanitized test-embedding test-oldest test-dist \
	lint tidy format bench bench-cpp bench-peers bench-report clean

demo: $(VENV)/package
	$(BIN)/python examples/titanic.py

test: lint test-python test-cpp test-embedding test-sanitized tidy

test-python: $(VENV)/package $(VENV)/group-test
	$(BIN)/python -m pytest

test-cpp: $(VENV)/group-build
	$(CONFIGURE) -S . -B build/cpp -DLAMBDAPATH_BUILD_TESTS=ON
	$(BUILD) build/cpp
	$(CTEST) build/cpp

test-sanitized: $(VENV)/group-build
	$(CONFIGURE) -S . -B build/sanitized -DLAMBDAPATH_BUILD_TESTS=ON \
		-DLAMBDAPATH_SANITIZE=address,undefined -DLAMBDAPATH_ISA_LEVELS="$(SANITIZED_LEVELS)"
	$(BUILD) build/sanitized
	UBSAN_OPTIONS=print_stacktrace=1 $(CTEST) build/sanitized

# The example as a user's project: first through find_package, then through add_subdirectory.
test-embedding: test-cpp
	$(BIN)/cmake --install build/cpp --prefix $(CURDIR)/build/prefix
	$(CONFIGURE) -S cpp/examples -B build/example-installed -DCMAKE_PREFIX_PATH=$(CURDIR)/build/prefix
	$(BUILD) build/example-installed
	$(CTEST) build/example-installed
	$(CONFIGURE) -S cpp/examples -B build/example-vendored -DLAMBDAPATH_SOURCE_DIR=$(CURDIR) \
		-DLAMBDAPATH_ISA_LEVELS=baseline
	$(BUILD) build/example-vendored
	$(CTEST) build/example-vendored

# The Python tests on the lower bounds in pyproject.toml.
test-oldest: $(VENV)/group-build
	rm -rf build/oldest
	$(PYTHON) -m venv build/oldest
	$(BIN)/python -m pip wheel --quiet --no-deps $(REUSE_OBJECTS) --wheel-dir build/oldest .
	$(BIN)/python -m pip --python build/oldest install --quiet --group test \
		$$(grep '^dependencies' pyproject.toml | grep -o '[a-z]*>=[0-9.]*' | tr '>' '=') \
		"$$(echo build/oldest/*.whl)[all]"
	build/oldest/bin/python -m pytest

# Build an sdist and a wheel from it, then run the README's first example far from the checkout.
test-dist: $(VENV)/group-release
	rm -rf dist
	$(BIN)/python -m build
	if [ "$$(uname)" = Linux ]; then \
		$(BIN)/auditwheel repair --wheel-dir dist dist/*.whl && rm dist/*-linux_*.whl; fi
	clean=$$(mktemp -d) && trap 'rm -rf "$$clean"' EXIT && \
		$(PYTHON) -m venv $$clean/venv && $$clean/venv/bin/pip install --quiet dist/*.whl && \
		awk '/^```/ && on {exit} on; /^```python/ {on = 1}' README.md > $$clean/example.py && \
		cd $$clean && grep -q lambdapath example.py && venv/bin/python -I example.py

lint: $(VENV)/package $(VENV)/group-test $(VENV)/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

tidy: $(VENV)/group-build $(VENV)/group-lint
	$(CONFIGURE) -S . -B build/tidy -DLAMBDAPATH_ISA_LEVELS=baseline \
		-DCMAKE_EXPORT_COMPILE_COMMANDS=ON
	$(BIN)/run-clang-tidy.py -quiet -clang-tidy-binary $(BIN)/clang-tidy -p build/tidy

format: $(VENV)/group-lint
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP_FILES)

bench: $(VENV)/package $(VENV)/group-bench bench-cpp
	$(BIN)/python -m bench $(SUITE)

bench-cpp: $(VENV)/group-build
	$(CONFIGURE) -S bench/cpp -B build/bench-cpp
	$(BUILD) build/bench-cpp

bench-peers: $(VENV)/group-peers
	$(ADELIE_PYTHON) -m venv build/adelie
	build/adelie/bin/pip install --quiet adelie

bench-report: $(VENV)/package $(VENV)/group-bench
	$(BIN)/python -m bench report

clean:
	rm -rf build dist wheelhouse

$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	touch $@

$(VENV)/group-%: pyproject.toml $(VENV)/created
	$(PIP) --group $*
	touch $@

REUSE_OBJECTS := --no-build-isolation --check-build-dependencies -C build-dir=build/python
$(VENV)/package: $(PACKAGE_FILES) $(VENV)/group-build
	$(PIP) $(REUSE_OBJECTS) '.[all]'
	touch $@

# The compilers already use every core, and two pips must not share an environment.
.NOTPARALLEL:
