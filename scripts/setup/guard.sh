#!/usr/bin/env bash
# Installs the tools whose ordinary work the sandbox must let through, and keeps pytest's wheels in
# $TOOLS/guard-wheels so that a test can install them with no network.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

apt_install make python3 python3-venv
command -v npm >/dev/null || apt_install nodejs npm

pytest=pytest==8.4.2
wheels=$TOOLS/guard-wheels
if [ "$(cat "$wheels/.holds" 2>/dev/null)" != "$pytest" ]; then
  echo "Downloading $pytest" >&2
  python3 -m venv "$TOOLS/guard"
  "$TOOLS/guard/bin/pip" download -q --disable-pip-version-check --dest "$wheels" "$pytest"
  echo "$pytest" >"$wheels/.holds"
fi
