#!/usr/bin/env bash
# Installs a shell that needs no other file, for a root file system that holds nothing else.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/../packages.sh"

apt_install bash-static
