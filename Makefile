# `make run` and `make test` set up whatever is missing. After that they need no network.

export AIHUB_DATA_DIR ?= ./data

# Without cached bytecode, each process would compile the project at every start.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
PYTHON_VERSION := $(shell cat .python-version)
VENV := .venv/python-$(PYTHON_VERSION)
CHECK_PYTHON := import ensurepip, sys; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))
# The distribution's build comes first: it is optimised, and pyenv's by default is not.
PYTHON ?= $(shell for candidate in /usr/bin/python$(PYTHON_VERSION) $$(which -a python$(PYTHON_VERSION) python3); do \
	$$candidate -c '$(CHECK_PYTHON)' 2>/dev/null && echo $$candidate && break; done)
UV ?= $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: run test test-unit bench lint lock docs redis

run: .venv/for-running $(if $(REDIS_URL),,redis)
	@exec $(BIN)/aihub up $(ARGS)

test: .venv/for-testing redis
	@$(BIN)/aihub models --multilingual whisper-tiny smollm2-135m-instruct
	$(BIN)/pytest --numprocesses 4 $(ARGS)

# The tests that need no hub process, browser, model or vendor double.
UNIT_TESTS := $(addprefix tests/hub/,audio cluster config core text) \
	$(addprefix tests/media/,agent auth legs routing rtp runtime server sip transports)

test-unit: .venv/for-testing redis
	$(BIN)/pytest --numprocesses 2 $(UNIT_TESTS) $(ARGS)

# The first run installs Pipecat and LiveKit Agents in .peers.
bench: .venv/for-testing redis
	$(BIN)/python -m benchmarks.peers $(ARGS)

lint: .venv/for-testing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what pyproject.toml has gained. ARGS=--upgrade moves the other pins too.
lock: .venv/for-testing
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version $(PYTHON_VERSION) --quiet \
		--fork-strategy fewest --no-annotate --custom-compile-command 'make lock' --output-file requirements.lock $(ARGS)

docs: .venv/for-testing
	$(BIN)/python -m webapp.forms.docs_generator

redis:
	@has() { command -v "$$1" >/dev/null; }; \
	if has redis-server || has valkey-server; then exit; fi; \
	echo "Installing Redis from the system's packages."; \
	if has apt-get; then $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq redis-server; \
	elif has dnf; then $(SUDO) dnf install -y valkey || $(SUDO) dnf install -y redis; \
	elif has pacman; then $(SUDO) pacman -S --noconfirm valkey; \
	elif has brew; then brew install redis; \
	else false; \
	fi || { echo "Redis is missing. Install the package redis-server or valkey-server." >&2; exit 1; }

# --clear replaces an environment of another Python version.
$(VENV):
	@if [ -n '$(PYTHON)' ]; then \
		'$(PYTHON)' -c '$(CHECK_PYTHON)' || { echo "$(PYTHON) is not Python $(PYTHON_VERSION) with venv." >&2; exit 1; }; \
		'$(PYTHON)' -m venv --clear .venv; \
	else \
		echo "Getting Python $(PYTHON_VERSION) through uv."; \
		$(MAKE) --silent '$(UV)' && '$(UV)' venv --quiet --clear --seed --python $(PYTHON_VERSION) .venv; \
	fi
	@touch $@

# Inside the checkout, pyenv's python3 would fail on .python-version if that version is missing.
.uv/bin/uv:
	cd / && python3 -m venv '$(CURDIR)/.uv'
	.uv/bin/pip install --quiet --disable-pip-version-check --constraint requirements.lock uv

.venv/for-running: pyproject.toml requirements.lock | $(VENV)
	@echo "Installing the Python packages. This takes a minute."
	@$(INSTALL) --editable '.[local]'
	@touch $@

.venv/for-testing: pyproject.toml requirements.lock | $(VENV)
	@echo "Installing the Python packages and the test tools. This takes a minute or two."
	@$(INSTALL) --editable '.[local,dev]'
	@touch $@ .venv/for-running
