# Each target does its own set-up. All it takes is Python 3.11 or later.

NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$python && break; done)

BIN := .venv/bin
INSTALLED := .venv/.installed
QUIETLY := --quiet --disable-pip-version-check

.PHONY: help install serve demo test lint openapi constraints

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile

install: $(INSTALLED) ## Build .venv, with the versions in constraints.txt

serve: install ## Start a Field (flags go in ARGS)
	$(BIN)/attune serve $(ARGS)

demo: install ## Watch three agents share a scratch Field
	$(BIN)/attune demo

test: install ## Run the tests (pytest's arguments go in ARGS)
	$(BIN)/pytest $(ARGS)

lint: install ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# By way of a second file, so that a failure leaves the old one whole.
openapi: install ## Write openapi.yaml from the app
	$(BIN)/python -m attune_field.api.openapi > .venv/openapi.yaml
	mv .venv/openapi.yaml openapi.yaml

constraints: install ## Pin the newest versions that pyproject.toml allows (use Python 3.11)
	$(BIN)/python -m venv --clear .venv/newest
	.venv/newest/bin/pip install $(QUIETLY) --editable '.[dev]'
	.venv/newest/bin/pip freeze --exclude-editable > constraints.txt
	rm -r .venv/newest

$(BIN)/pip:
	$(or $(PYTHON),$(error Python 3.11 or later is needed. Name yours with: make PYTHON=/path/to/python)) -m venv .venv

# The pip that comes with Python 3.11 takes twice as long over these dependencies.
$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time, this takes a minute or two."
	$(BIN)/pip install $(QUIETLY) 'pip>=26'
	$(BIN)/pip install $(QUIETLY) --constraint constraints.txt --editable '.[dev]'
	@touch $@
