# Every target sets up what it needs, from Python, make and a C++ compiler. See CONTRIBUTING.md.

PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet
OLDEST := .venv-oldest/bin
NATIVE := CMakeLists.txt $(shell find native)
C_FILES = $(shell find $(wildcard native fuzz benchmarks tests) -name '*.cpp' -o -name '*.[ch]')

# `make bench` builds these two environments unless it is given Pythons that already exist.
TENSORFLOW_PYTHON ?= .venv-tensorflow/bin/python
VISION_PYTHON ?= .venv-vision/bin/python

# `make test WORKERS=0` runs the tests in one process.
WORKERS ?= 2
PYTEST = pytest --numprocesses $(WORKERS) --dist loadfile

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-all test-oldest test-arm check docs fuzz package bench clean
.DELETE_ON_ERROR:
.NOTPARALLEL:
.SECONDARY:

demo: .venv/feedline
	$(BIN)/feedline demo $(if $(PHOTOS),"$(PHOTOS)")

test: .venv/feedline .venv/group-test
	$(BIN)/$(PYTEST) -m "not large" $(ARGS)

test-all: test .venv/group-large
	$(BIN)/$(PYTEST) -m large $(ARGS)

# Installs only the Python files, and copies in the extension that is already built.
test-oldest: .venv/feedline .venv-oldest/ready
	$(OLDEST)/python $(PIP) --constraint .venv-oldest/constraints.txt --group test \
	  --config-settings wheel.cmake=false --config-settings build-dir=build/oldest .
	cp "$$($(BIN)/python -c 'import feedline._native as n; print(n.__file__)')" \
	  .venv-oldest/lib/python3*/site-packages/feedline/
	PATH="$(CURDIR)/$(OLDEST):$$PATH" $(PYTEST) -m "not large" $(ARGS)

test-arm: .venv/feedline
	$(BIN)/python tests/arm/compare.py

check: .venv/feedline .venv/group-check
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/cmake -S . -B build/strict -G Ninja -DFEEDLINE_WERROR=ON -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
	$(BIN)/cmake --build build/strict

docs: .venv/feedline .venv/group-docs
	$(BIN)/mkdocs build --strict

fuzz: .venv/feedline
	$(BIN)/python fuzz/run.py $(ARGS)

# The wheel is built from the sdist, and tried in a new environment outside the checkout.
package: .venv/group-package
	rm -rf dist
	$(BIN)/python -m build
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && $(BIN)/python -m venv "$$work/env" \
	  && cd "$$work" && env/bin/python $(PIP) "$(CURDIR)"/dist/*.whl && env/bin/feedline demo

bench: .venv/feedline .venv/group-large $(filter .venv-%,$(TENSORFLOW_PYTHON:bin/python=ready) $(VISION_PYTHON:bin/python=ffcv))
	$(BIN)/python -m benchmarks --tensorflow-python $(TENSORFLOW_PYTHON) \
	  --vision-python $(VISION_PYTHON) $(if $(PHOTOS),--photos "$(PHOTOS)") $(ARGS)
ifndef ARGS
	$(BIN)/python -m benchmarks.stages $(if $(PHOTOS),--photos "$(PHOTOS)")
	$(BIN)/python -m benchmarks.seek_hits $(if $(PHOTOS),--photos "$(PHOTOS)")
	$(BIN)/python benchmarks/long_list.py
	$(BIN)/python -m benchmarks.soak
endif

clean:
	rm -rf .venv .venv-* build dist site

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) "pip>=25.1"
	touch $@

.venv/group-%: .venv/ready pyproject.toml
	$(BIN)/python $(PIP) --group $*
	touch $@

.venv/feedline: .venv/group-build $(NATIVE)
	$(BIN)/python $(PIP) --no-build-isolation --editable .
	touch $@

.venv-oldest/ready: pyproject.toml .ci/oldest.py
	$(PYTHON) -m venv --clear $(@D)
	$(OLDEST)/python $(PIP) "pip>=25.1"
	$(OLDEST)/python .ci/oldest.py > $(@D)/constraints.txt
	touch $@

# FFCV builds against Debian's libopencv-dev and libturbojpeg0-dev. Without them it is skipped.
.venv-vision/ffcv: .venv-vision/ready
	if pkg-config --exists opencv4 libturbojpeg; then \
	  $(@D)/bin/python $(PIP) --group bench-ffcv \
	  && $(@D)/bin/python $(PIP) --no-deps ffcv==1.0.2 && touch $@; fi

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP) "pip>=25.1"
	$(@D)/bin/python $(PIP) --group bench-$*
	touch $@
