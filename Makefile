PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS ?= .venv-peers

.PHONY: demo test test-proofs test-slow lint benchmark

demo: $(VENV)/installed
	$(BIN)/swarm demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto

test-proofs: $(VENV)/installed-dev
	$(BIN)/pytest -n auto -m headline

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -n auto -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed $(PEERS)/installed
	$(BIN)/python benchmarks/speed.py --peers $(PEERS)/bin/python

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ $(VENV)/installed

# The peers get the same torch as Swarm.
$(PEERS)/installed: benchmarks/peers.txt $(VENV)/installed
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install -r benchmarks/peers.txt $$($(BIN)/pip freeze | grep '^torch==' | cut -d+ -f1)
	touch $@
