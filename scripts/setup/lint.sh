#!/usr/bin/env bash
# Installs the linters for shell and Python.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/../packages.sh"

apt_install shellcheck
pip_install lint ruff==0.17.8 mypy==2.5.0 numpy rich
