VERSION := $(strip $(shell cat .python-version))
VENV ?= .venv
BIN := $(VENV)/bin
# Where to look for that Python: on the path, then among uv's and pyenv's. PYTHON=... names one.
CANDIDATES = python$(VERSION) python3 python "$$(uv python find $(VERSION) 2>/dev/null)" \
	"$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/$(VERSION)*/bin/python
HAS_VERSION = -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")'
PYTHON ?= $(shell for python in $(CANDIDATES); do \
	"$$python" $(HAS_VERSION) 2>/dev/null && echo "$$python" && break; done)
MISSING = tfspatial needs Python $(VERSION): install it from python.org or with \
	`uv python install $(VERSION)`, or name it with PYTHON=/path/to/python
# An environment that is half made, or of another Python, is made anew.
STALE := $(shell $(BIN)/python $(HAS_VERSION) 2>/dev/null && test -x $(BIN)/pip || echo stale)

.PHONY: demo test lint docs stale

demo: $(VENV)/.installed
	$(BIN)/tfspatial demo -o demo --force

# The tests have a process for each core, so each takes one thread.
test: export OMP_NUM_THREADS = 1
test: export OPENBLAS_NUM_THREADS = 1
test: export TF_NUM_INTRAOP_THREADS = 1
# The install compiles nothing, and each of the tests' many processes would compile TensorFlow anew.
test: export PYTHONDONTWRITEBYTECODE =
# Keep freed memory, and take it in large pages, to spare TensorFlow's tensors their page faults.
test: MALLOC = trim_threshold=1000000000 mmap_threshold=32000000 hugetlb=1
test: export GLIBC_TUNABLES = $(subst $() ,:,$(addprefix glibc.malloc.,$(MALLOC)))
# librosa would compile functions that DNSMOS never calls.
test: export NUMBA_DISABLE_JIT = 1
test: $(VENV)/.installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.installed-docs
	$(BIN)/python -m docs.site.build

$(VENV)/pyvenv.cfg: $(STALE)
	"$(or $(PYTHON),$(error $(MISSING)))" -m venv $(if $(wildcard $@),--clear) $(VENV)

$(VENV)/.installed: $(VENV)/pyvenv.cfg setup.cfg
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile --editable ".[$*]"
	touch $@
