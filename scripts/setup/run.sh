#!/usr/bin/env bash
# Installs what the tests of a whole run need: git, Python for their checks, and a terminal.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/../packages.sh"

apt_install git python3 tmux
