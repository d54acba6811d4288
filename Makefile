# `make image` and `make test` do all set-up on a fresh machine.
SHELL := /bin/sh
SYSTEM_PYTHON ?= python3
export PYTHON := .venv/bin/python
export PATH := $(PATH):$(CURDIR)/.tools/bin
CLUSTER_PROGRAMS := apptainer etcd kubernetes-client kubernetes-node kubernetes-server
GENERATOR := $(PYTHON) -m generator
MACHINE := $(subst arm64,aarch64,$(shell uname -m))
ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,amd64)
QEMU := qemu-$(MACHINE)-static
CHROMIUM := usr/lib/chromium/chromium
# What `make image` builds: any SELECT. On amd64 it is the PyTorch that a GPU has passed.
IMAGE ?= pytorch-*-cuda$(if $(filter amd64,$(ARCH)),13.0,13.2)*-$(ARCH)

.PHONY: cluster-programs
.PHONY: image test test-all end-to-end lint drift proven matrix bench registry env engine engine-stop emulation tools
.PHONY: programs test-programs
.NOTPARALLEL:

image: engine programs
	$(GENERATOR) build '$(IMAGE)'
	$(GENERATOR) test '$(IMAGE)'

test: engine test-programs
	$(PYTHON) -m pytest -m 'not slow' --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

test-all: engine test-programs cluster-programs
	$(PYTHON) -m pytest $(PYTEST_ARGS)

# From build through publish and pull to run, on Docker 28 or later with the containerd store. Starting that needs root.
end-to-end: engine test-programs
	$(PYTHON) -m pytest tests/publish/test_containerd_store.py tests/publish/test_end_to_end.py $(PYTEST_ARGS)

lint: env
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

drift: env
	$(GENERATOR) render --check
	$(PYTHON) -m scripts.reference --check

proven: env
	$(PYTHON) -m scripts.matrix --check

matrix: engine programs emulation
	$(PYTHON) -m scripts.matrix $(MATRIX_ARGS)

bench: engine programs tools
	@scripts/unpack.sh .tools docker-registry=docker-registry
	$(PYTHON) -m benchmarks.compare $(BENCH_ARGS)

registry: engine programs tools
	$(PYTHON) -m registry.compose up --detach

env: .venv/.installed

.venv/.installed: pyproject.toml
	@$(SYSTEM_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Python 3.11 or later is needed. Name one: make SYSTEM_PYTHON=python3.12")'
	@$(SYSTEM_PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/install.sh python3-venv=python3-venv
	$(SYSTEM_PYTHON) -m venv .venv
	$(PYTHON) -m pip install --quiet --editable '.[dev]'
	@$(PYTHON) -m compileall -q generator
	@touch $@

engine: env
	@scripts/engine.sh start

engine-stop:
	@scripts/engine.sh stop

emulation:
	@scripts/emulation.sh

# For the old-cpu level, and for a base where none can be pulled. Without them, the command that needs one says so.
# Releases that have no qemu-user-static link qemu-user statically.
# The link lets `gpu-images` find qemu once the virtual environment is activated.
programs: env
	@-scripts/unpack.sh .tools $(QEMU)=qemu-user-static,qemu-user:usr/bin/qemu-$(MACHINE)
	@[ ! -e .tools/bin/$(QEMU) ] || ln -sf ../../.tools/bin/$(QEMU) .venv/bin/
	@-scripts/install.sh mmdebstrap=mmdebstrap /usr/share/keyrings/debian-archive-keyring.gpg=debian-archive-keyring \
		$(if $(filter 0,$(shell id -u)),,newuidmap=uidmap)

# A package that brings a service, itself or through what it needs, is unpacked and never installed.
# Ubuntu has Chromium only as a snap, so it gets Debian 12's.
test-programs: programs tools
	@scripts/install.sh gcc=gcc g++=g++ openssl=openssl ssh=openssh-client git=git ip=iproute2
	@scripts/unpack.sh .tools skopeo=skopeo chromium=chromium:$(CHROMIUM),chromium/bookworm:$(CHROMIUM)

# For the slow tests of the runners, which start a Kubernetes, a Slurm and an sshd.
cluster-programs: test-programs
	@scripts/unpack.sh .tools sshd=openssh-server:usr/sbin/sshd
	@[ -e .tools/clusters/bin/kubelet ] || $(PYTHON) scripts/tools.py .tools/clusters $(CLUSTER_PROGRAMS)

tools: .tools/.installed

.tools/.installed: scripts/tools.py | env
	$(PYTHON) scripts/tools.py .tools
	@touch $@

include scripts/ci/ci.mk
