#!/usr/bin/env bash
# Installs a JSON Schema validator, the shells that load the completions, and what `doctor` looks for.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

apt_install fish tesseract-ocr tmux zsh
pip_install first-run jsonschema==4.26.0 ruamel.yaml==0.18.10
