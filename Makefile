PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# Installs a program with the system's package manager: its name in Debian and Ubuntu, then elsewhere.
define install
	if command -v apt-get >/dev/null; then $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq --no-install-recommends $(1); \
	elif command -v brew >/dev/null; then brew install $(2); \
	elif command -v dnf >/dev/null; then $(SUDO) dnf install -y $(2); \
	elif command -v apk >/dev/null; then $(SUDO) apk add $(2); \
	elif command -v pacman >/dev/null; then $(SUDO) pacman -S --noconfirm $(2); \
	else echo "Install $(2) with your package manager, then run make again." >&2; exit 1; fi
endef

.PHONY: run demo quick test lint bench redis wrk chromium prometheus faketime nginx

run: .venv/.run redis
	exec $(BIN)/rankvane serve $(ARGS)

demo: .venv/.run redis
	exec $(BIN)/rankvane demo $(ARGS)

# Idle BLAS threads would spin on the other tests' cores.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q

# The tests that need no server, and the doctests.
quick: .venv/.dev
	$(PYTEST) -n auto tests/unit rankvane $(ARGS)

# Most tests wait on a server, so four run at a time, in the order that tests/conftest.py gives.
# Under PYTHONDONTWRITEBYTECODE, each process that they start would compile the package again.
test: .venv/.dev redis chromium prometheus nginx faketime
	$(BIN)/python -m compileall -q rankvane loadtest examples
	$(PYTEST) -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench redis wrk faketime
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m loadtest $(ARGS)

redis:
	@command -v redis-server >/dev/null || command -v valkey-server >/dev/null || { $(call install,redis-server,redis); }

# Debian keeps it outside a user's PATH.
nginx:
	@PATH="$$PATH:/usr/sbin" command -v $@ >/dev/null || { $(call install,$@,$@); }

wrk chromium prometheus faketime:
	@command -v $@ >/dev/null || { $(call install,$@,$@); }

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rankvane needs Python 3.11+: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(call install,python3-venv,python3); }
	$(PYTHON) -m venv .venv

.venv/.run: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -q -e '.[$*]'
	@touch $@ .venv/.run

# The README's walk-through, with every direct dependency at its lower bound.
.PHONY: lowest
lowest: .venv-lowest/.run redis
	.venv-lowest/bin/python -m tests.lowest.walk_through

.venv-lowest/.run: setup.cfg tests/lowest/constraints.py
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) tests/lowest/constraints.py >.venv-lowest/constraints.txt
	.venv-lowest/bin/pip install -q -c .venv-lowest/constraints.txt -e .
	@touch $@
