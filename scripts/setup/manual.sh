#!/usr/bin/env bash
# Installs what the manual's examples run, beyond what the other tests do.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/../packages.sh"

apt_install curl jq
pip_install manual pytest==9.2.0
