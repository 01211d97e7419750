# `make demo` and `make test` work from a fresh clone on Debian or Ubuntu.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin

GL_PACKAGES := python3-venv libegl1 libgl1 libegl-mesa0 libgl1-mesa-dri
TEST_PACKAGES := $(GL_PACKAGES) git glslang-tools xvfb xdotool libglx-mesa0 \
  mesa-vulkan-drivers libvulkan1 mpv ffmpeg $(if $(shell command -v chromium),,chromium) \
  $(if $(shell command -v npm),,npm)
NPM_INSTALL := npm install --no-package-lock --no-audit --no-fund --ignore-scripts

# Installs those of the listed system packages that are missing. Other systems skip this.
define apt_install
	@if command -v apt-get >/dev/null; then \
	  missing=$$(for p in $(1); do dpkg -s $$p 2>/dev/null | grep -q '^Status:.* installed' || echo $$p; done); \
	  if [ -n "$$missing" ]; then \
	    echo "Installing system packages:" $$missing; \
	    sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	    $$sudo apt-get update -qq && \
	    $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing; \
	  fi; \
	fi
endef

# Creates a virtual environment. If $(PYTHON) is missing, uv finds or downloads that version.
define create_venv
	@if $(PYTHON) -c '' 2>/dev/null; then $(PYTHON) -m venv --clear $(1); else \
	  echo "Installing Python $(PYTHON_VERSION) with uv"; \
	  python3 -m venv .uv && .uv/bin/pip install -q uv && \
	  .uv/bin/uv run --no-project --isolated --python $(PYTHON_VERSION) python -m venv --clear $(1); \
	fi
endef

.PHONY: demo test test-drivers drivers bench bench-gpu constraints gl-packages test-packages compiler-packages

demo: .venv/has-core
	$(BIN)/shaderlearn demo --overwrite

test: .venv/has-test tests/hosts/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

test-drivers: .venv/has-test tests/hosts/node_modules
	SHADERLEARN_STAGE=compute $(BIN)/pytest -q -n 2
	MESA_GL_VERSION_OVERRIDE=3.3 MESA_GLSL_VERSION_OVERRIDE=330 \
	  $(BIN)/pytest -q -n 2 --smallest-limits -m "not gl43"

drivers: .venv/has-mesh | compiler-packages
	$(BIN)/python -m benchmarks.drivers

# On a GPU. `PEER_PYTHON=...` names an interpreter that has PyTorch and JAX with CUDA.
bench-gpu: .venv/has-$(if $(PEER_PYTHON),core,bench)
	$(BIN)/python -m benchmarks.gpu $(if $(PEER_PYTHON),--peer-python $(PEER_PYTHON))

bench: .venv/has-bench benchmarks/node_modules
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.grids
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.sweep
	$(BIN)/python -m benchmarks.tables
	$(BIN)/python -m benchmarks.window

gl-packages:
	$(call apt_install,$(GL_PACKAGES))

test-packages:
	$(call apt_install,$(TEST_PACKAGES))

compiler-packages:
	$(call apt_install,gcc libc6-dev)

%/node_modules: %/package.json | test-packages
	@echo "Installing the npm packages of $< into $@"
	cd $* && $(NPM_INSTALL)
	@touch $@

# Pins the latest release of every test library.
constraints: | gl-packages
	$(call create_venv,.venv/latest)
	.venv/latest/bin/pip install -q '.[test]'
	{ echo "# The test environment. \`make constraints\` writes this file."; \
	  .venv/latest/bin/pip list --format freeze --exclude shaderlearn --exclude pip; } > constraints.txt
	rm -rf .venv/latest

.venv/pyvenv.cfg: .python-version | gl-packages
	$(call create_venv,.venv)

.venv/has-%: .venv/pyvenv.cfg pyproject.toml constraints.txt
	@echo "Installing shaderlearn and its $* libraries from PyPI into .venv"
	$(BIN)/pip install -q -c constraints.txt -e '.$(if $(filter-out core,$*),[$*])'
	@touch $@
