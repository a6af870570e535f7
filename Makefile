PYTHON ?= python3
BIN := .venv/bin
# Tests start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE
# More processes than cores, since many tests wait for a daemon.
PARALLEL := --numprocesses=3 --dist=loadfile --no-loadscope-reorder

.PHONY: run pool test test-slow test-postgresql test-faults lint benchmark pictures

# make run [COLLECTOR=host:port] [PORT=8000]
run: .venv/installed
	@exec $(BIN)/python manage.py serve $(if $(COLLECTOR),--collector '$(COLLECTOR)') $(if $(PORT),--port '$(PORT)')

# A throw-away HTCondor pool, and a shell whose commands use it.
pool:
	@exec $(PYTHON) -m scripts.small_pool

test: .venv/installed-dev
	$(BIN)/pytest $(PARALLEL) -m 'not slow' $(ARGS)

test-slow: .venv/installed-dev
	$(BIN)/pytest $(PARALLEL) -m slow $(ARGS)

test-postgresql: .venv/installed-dev
	$(BIN)/python -m tests.harness.services $(BIN)/pytest $(PARALLEL) \
		-m 'django_db and not condor and not slow' --ignore=tests/portal/test_rights.py $(ARGS)

test-faults: .venv/installed-dev
	FAULT_ROUNDS=3 $(BIN)/pytest tests/deployment/test_faults.py $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks.polling $(ARGS)

# make pictures [ARGS=sample|tutorial]
pictures: .venv/installed-dev
	$(BIN)/python -m scripts.pictures $(ARGS)

.venv/installed: requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	@touch $@

.venv/installed-dev: .venv/installed pyproject.toml
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet -r requirements.txt --group dev
	@touch $@
