PYTHON ?= python3
DIR ?= .
BIN := .venv/bin
INSTALLED := .venv/installed
BENCH ?= long_history long_turn many_files huge_input big_team detach jobs tasks lane_switch lanes radar second_lane checkpoints \
	team processes team_tokens team_screen big_review team_kills gate chaos room soak real_repos grader

.PHONY: run test quick lint snapshots screenshot bench eval

run: $(INSTALLED)
	@$(BIN)/tui-agent -C "$(DIR)"

# Without bytecode, each launch in a test would compile the package again, and each run the tests.
unexport PYTHONDONTWRITEBYTECODE

test: $(INSTALLED)
	@$(BIN)/python -m compileall -q tui_agent
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal

quick: $(INSTALLED)
	@$(BIN)/python -m compileall -q tui_agent
	$(BIN)/python -m pytest -q -p tests.support.quick -n 2 --dist worksteal --snapshot-warn-unused

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

snapshots: $(INSTALLED)
	$(BIN)/pytest $$(grep -rl --include="test_*.py" snap_compare tests) --snapshot-update

screenshot: $(INSTALLED)
	$(BIN)/python -m scripts.screenshot

bench: $(INSTALLED)
	@missed=; for name in $(BENCH); do \
		echo "== $$name"; $(BIN)/python -m benchmarks.$$name || missed="$$missed $$name"; \
	done; test -z "$$missed" || { echo "Missed:$$missed"; exit 1; }

# The sandbox cannot write bytecode either.
eval: $(INSTALLED)
	@$(BIN)/python -m compileall -q tui_agent
	@$(BIN)/python -m evals $(ARGS)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: set PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
