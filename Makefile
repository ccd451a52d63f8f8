PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
INSTALL := $(PIP) --build-constraint constraints.txt
FLOORS := .venv/floors
INSTALL_FLOORS := $(BIN)/uv pip install --quiet --no-config --python $(FLOORS)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
BROWSER_PACKAGES := chromium fonts-liberation fonts-noto-core fonts-noto-cjk

.PHONY: demo test test-floors lint install pins uv chromium

demo: install chromium
	$(BIN)/wikityper demo

# A new worker would only start the test that hung or crashed again.
test: $(INSTALLED)-dev chromium
	$(BIN)/pytest -q -n 2 --dist loadfile --max-worker-restart 0

# The tests, or just TESTS, on the oldest version that pyproject.toml allows of each dependency.
test-floors: uv
	$(BIN)/uv venv --quiet --clear $(FLOORS)
	$(INSTALL_FLOORS) --resolution lowest-direct --editable '.[ray,wikipedia2vec]'
	$(INSTALL_FLOORS) --editable '.[dev]'
	$(FLOORS)/bin/pytest -q $(TESTS)

lint: $(INSTALLED)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(INSTALLED)

# The pip that comes with Python may be too old for --build-constraint.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) pip
	$(INSTALL) --editable .
	$(INSTALL) --editable '.[wikipedia2vec]' || \
		echo "wikipedia2vec could not be installed; everything but training it works without it." >&2
	touch $@

# fastText, one of the benchmarks' peers, needs a C++ compiler.
$(INSTALLED)-dev: $(INSTALLED)
	$(INSTALL) --editable '.[dev,bench,ray,wikipedia2vec]'
	touch $@

# Keeps the pins that still fit. RENEW=all, or RENEW='pillow ruff', takes the newest releases.
pins: uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group install --quiet \
		--universal --python-version 3.11 --no-annotate --custom-compile-command 'make pins' \
		$(if $(filter all,$(RENEW)),--upgrade,$(RENEW:%=--upgrade-package %)) \
		--output-file constraints.txt

uv:
	$(PYTHON) -m venv .venv
	$(PIP) uv

# For the screenshot aspect. The Noto fonts cover CJK, Arabic, Hindi and Thai. Of the packages that
# Chromium recommends, only the Liberation fonts affect a screenshot.
chromium: install
	@if grep -qsx ID=debian /etc/os-release; then \
		dpkg -s $(BROWSER_PACKAGES) >/dev/null 2>&1 || \
		{ $(SUDO) apt-get update -qq && \
		$(SUDO) apt-get install -qq -y --no-install-recommends $(BROWSER_PACKAGES); }; \
	else \
		$(BIN)/playwright install --with-deps chromium || $(BIN)/playwright install chromium; \
	fi || echo "Chromium could not be installed; everything but screenshots works without it." >&2
