PYTHON ?= python3
VENV ?= .venv
NETWORKS ?= []

# DVC's stages run whichever `python` comes first on PATH.
export PATH := $(abspath $(VENV))/bin:$(PATH)
RUN := $(VENV)/bin/python -m
INSTALL := $(RUN) pip install --quiet --constraint constraints.txt

.PHONY: quickstart test test-fast books lint sweep bench bench-experiments bench-scale bench-quality

quickstart: $(VENV)/.installed
	@$(RUN) nextgram.cli.quickstart

test: $(VENV)/.installed-test
	$(RUN) pytest --numprocesses 2 --dist loadgroup

test-fast: $(VENV)/.installed-test
	$(RUN) pytest --numprocesses 2 --dist loadgroup -m "not slow"

# The books and both published vocabularies, without which some tests skip.
books: $(VENV)/.installed
	@$(RUN) tests.books

lint: $(VENV)/.installed-lint
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

SWEEP := ngram.n=1 ngram.n=2 ngram.n=5 windows.stride=16 windows.stride=128 \
	generate.temperature=0.3 generate.temperature=1.5

# It replaces only its own experiments, which it knows by their message. If one of yours is named
# n-2, the sweep's is n-2-sweep.
sweep: $(VENV)/.installed
	@experiments=refs/exps/$$(git rev-parse HEAD | sed 's|..|&/|'); \
	for setting in $(SWEEP); do \
		echo "Experiment $$setting"; \
		name=$$(echo $${setting#*.} | tr = -); \
		while git for-each-ref --format='%(subject)' $$experiments/$$name | grep -qvx 'make sweep'; do \
			name=$$name-sweep; \
		done; \
		git update-ref -d $$experiments/$$name; \
		$(RUN) dvc exp run --quiet --temp --name $$name --message 'make sweep' \
			-S 'networks=$(NETWORKS)' -S $$setting || exit; \
	done
	@$(RUN) nextgram compare

bench: $(VENV)/.installed-bench
	@$(RUN) benchmarks.peers

bench-experiments: $(VENV)/.installed-bench
	@$(RUN) benchmarks.experiments

bench-scale: $(VENV)/.installed-bench
	@$(RUN) benchmarks.scale

bench-quality: $(VENV)/.installed
	@$(RUN) benchmarks.quality $(if $(NANOGPT),--nanogpt "$(NANOGPT)")

$(VENV)/.installed: pyproject.toml constraints.txt
	@echo "Installing into $(VENV). The first time takes a few minutes."
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --editable '.[$*]'
	@touch $@
