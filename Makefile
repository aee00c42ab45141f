PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS ?= .venv-peers
SUITABLE := import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit( \
    "Swarm needs Python 3.11 to 3.14, not " + sys.version.split()[0] \
    + ". Name another, as in: make demo PYTHON=python3.12")

.PHONY: demo test test-proofs test-portable test-cuda test-slow lint docs benchmark environment

demo: $(VENV)/installed
	$(BIN)/swarm demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto

test-proofs: $(VENV)/installed-dev
	$(BIN)/pytest -n auto -m headline

test-portable: $(VENV)/installed-dev
	$(BIN)/pytest -n auto -m portable

# It needs no GPU.
test-cuda: $(VENV)/installed-cuda
	$(BIN)/python tests/cuda/compile_kernels.py

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -n auto -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes site/index.html. A broken link or anchor fails it.
docs: $(VENV)/installed-docs
	$(BIN)/mkdocs build

benchmark: $(VENV)/installed $(PEERS)/installed
	$(BIN)/python benchmarks/speed.py --peers $(PEERS)/bin/python

# An environment that an unsuitable Python made, or that lacks pip, is made again.
environment:
	@$(BIN)/python -c '$(SUITABLE)' 2>/dev/null && test -x $(BIN)/pip || { \
	    $(PYTHON) -c '$(SUITABLE)' && \
	    $(PYTHON) -m venv $$(test -f $(VENV)/pyvenv.cfg && echo --clear) $(VENV); }

$(VENV)/installed: pyproject.toml | environment
	$(BIN)/pip install -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml | environment
	$(BIN)/pip install -e '.[dev]'
	touch $@ $(VENV)/installed $(VENV)/installed-docs

$(VENV)/installed-docs: pyproject.toml | environment
	$(BIN)/pip install -e '.[docs]'
	touch $@ $(VENV)/installed

$(VENV)/installed-cuda: $(VENV)/installed-dev
	$(BIN)/pip install -e '.[dev,cuda]'
	touch $@

# The peers get the same torch as Swarm.
$(PEERS)/installed: benchmarks/peers.txt $(VENV)/installed
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install -r benchmarks/peers.txt $$($(BIN)/pip freeze | grep '^torch==' | cut -d+ -f1)
	touch $@
