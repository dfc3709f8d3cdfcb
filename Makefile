PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint kafka soak benchmark

demo: $(VENV)/.product
	$(BIN)/streamreject demo -o streamreject-demo

# Two at a time, since the Kafka tests mostly wait.
test: $(VENV)/.development
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

kafka: $(VENV)/.development
	$(BIN)/python -m tests.support.broker

soak: $(VENV)/.development
	$(BIN)/python -m tests.kafka.soak $(ARGS)

benchmark: $(VENV)/.benchmarks .venv-quix/.installed
	PYTHONPATH=. $(BIN)/python benchmarks/speed.py $(DATA) $(ARGS)

.venv-quix/.installed: requirements/quix.txt
	$(PYTHON) -m venv .venv-quix
	.venv-quix/bin/python -m pip install --quiet -r $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml requirements/constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c requirements/constraints.txt -e .
	touch $@

$(VENV)/.development $(VENV)/.benchmarks: $(VENV)/.%: requirements/%.txt $(VENV)/.product
	$(BIN)/python -m pip install --quiet -c requirements/constraints.txt -r $<
	touch $@
