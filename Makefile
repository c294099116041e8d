STUDY ?= jobs/paper.yaml
RANKS ?= 4

BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
OUT := results/$(basename $(notdir $(STUDY)))
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
PYTHON_VERSION := $(shell cat .python-version)
is_required_python = $(1) -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(PYTHON_VERSION)")' 2>/dev/null
# The interpreters to try, in order. PYTHON=PATH names one.
PYTHON ?= python$(PYTHON_VERSION) python3
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
NO_PYTHON := gms-hpc needs Python $(PYTHON_VERSION). Install it, as with 'uv python install $(PYTHON_VERSION)', or name it: make PYTHON=/path/to/python

.PHONY: environment install run figures findings gallery bench lint test test-faults test-simd test-manual test-soak test-openmpi test-slurm test-browser test-latex test-r test-package

install: .venv/installed

# A .venv of another Python is replaced. With no interpreter at hand, conda-forge's is installed as .venv.
environment:
	@$(call is_required_python,$(BIN)/python) && test -x $(BIN)/pip && exit; \
	for python in $(PYTHON); do \
		$(call is_required_python,$$python) && exec $$python -m venv --clear .venv; \
	done; \
	test -n "$(CONDA)" || { echo "$(NO_PYTHON)" >&2; exit 1; }; \
	rm -rf .venv && $(CONDA) create --quiet --yes --prefix ./.venv --override-channels --channel conda-forge python=$(PYTHON_VERSION) pip

.venv/installed: pyproject.toml constraints.txt .python-version
	@$(MAKE) --no-print-directory environment
	$(PIP) --editable '.[wavelets]'
	touch $@

.venv/dev-installed: .venv/installed
	$(PIP) --editable '.[dev]'
	touch $@

run: .venv/installed
	$(BIN)/mpirun -n $(RANKS) $(BIN)/gms-hpc run $(STUDY) -o $(OUT).h5
	@$(BIN)/gms-hpc summarize $(OUT).h5 --brief
	@$(BIN)/gms-hpc plot $(OUT).h5 -o $(OUT)
	@$(BIN)/gms-hpc report $(OUT).h5 -o $(OUT).html

# Runs the studies jobs/NAME.yaml for each NAME given.
run_studies = $(foreach name,$(1),$(BIN)/mpirun -n $(RANKS) $(BIN)/gms-hpc run jobs/$(name).yaml -o results/$(name).h5 &&) true

# The figures of Achard, Gannaz and Polisano. Figure 3 needs SERIES, a table of time series.
figures: .venv/installed
	$(call run_studies,matrices_51 matrices_by_size)
	$(BIN)/python analysis/matrix_figures.py results/matrices_51.h5 results/matrices_by_size.h5 results/figures
	$(if $(SERIES),$(BIN)/python analysis/wavelet_correlations.py "$(SERIES)" results/figures,@echo "For Figure 3, add SERIES=FILE.")

findings: .venv/installed
	$(call run_studies,triangulation collapse heavy_tails levels)
	$(foreach name,triangulation collapse heavy_tails levels,$(BIN)/python analysis/$(name).py results/$(name).h5 results/figures &&) true
	$(if $(SERIES),$(BIN)/python analysis/realism.py "$(SERIES)" results/figures,@echo "To compare with real data, add SERIES=FILE.")

gallery: .venv/installed
	$(call run_studies,ebic_specificity group_differences tuning_rules ising sparse_tests questionnaire market max_t)
	$(BIN)/mpirun -n $(RANKS) $(BIN)/gms-hpc run jobs/market.yaml -o results/market_threshold.h5 --set 'target={name: threshold, above: 0.3}' --set procedure=H
	$(BIN)/python analysis/gallery.py results results/figures

bench: .venv/dev-installed
	$(BIN)/python benchmarks/run.py $(PARTS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/dev-installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-faults: .venv/dev-installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "faults and not soak"

test-manual: .venv/dev-installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m manual

test-simd: .venv/dev-installed
	$(foreach bytes,32 64,NUMBA_BOUNDSCHECK=1 GMS_HPC_VECTOR_BYTES=$(bytes) $(BIN)/pytest tests/numerics/test_vector_kernels.py &&) true

test-soak test-package: test-%: .venv/dev-installed
	$(BIN)/pytest -m $*

# These need Debian's packages, and install them if they are missing. That, and Slurm, needs root.
install = apt-get update && apt-get install --yes --no-install-recommends $(1)
apt = command -v $(1) >/dev/null || ($(call install,$(2)))

test-openmpi: .venv/dev-installed
	$(call apt,mpirun.openmpi,openmpi-bin)
	GMS_HPC_TEST_MPIRUN="mpirun.openmpi --oversubscribe --allow-run-as-root" $(BIN)/pytest -m "not soak" tests/parallel/test_ranks.py tests/workflows/test_resume.py

test-slurm: .venv/dev-installed
	$(call apt,slurmctld,slurm-wlm munge)
	$(call apt,ip,iproute2)
	$(BIN)/pytest -m slurm

test-browser: .venv/dev-installed
	$(call apt,chromium,chromium)
	$(call apt,firefox-esr,firefox-esr)
	$(BIN)/pytest -m browser

test-latex: .venv/dev-installed
	$(call apt,pdflatex,texlive-latex-recommended)
	$(call apt,pdftotext,poppler-utils)
	$(BIN)/pytest -m latex

test-r: .venv/dev-installed
	Rscript -e 'library(qgraph)' 2>/dev/null || ($(call install,r-base-core r-cran-qgraph))
	$(BIN)/pytest -m r
