#!/usr/bin/env bash
# Usage: install.sh PEER
# Installs a program that crewhand is compared with, unless it is there, and prints its path.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

case $1 in
codex | pi)
  packages=(@openai/codex@0.177.3 @mariozechner/pi-coding-agent@0.73.1 node@22.23.3)
  folder=$TOOLS/peers
  if [ "$(cat "$folder/.holds" 2>/dev/null)" != "${packages[*]}" ]; then
    echo "Installing ${packages[*]}" >&2
    command -v npm >/dev/null || apt_install nodejs npm
    mkdir -p "$folder"
    npm install --prefix "$folder" --save-exact --no-audit --no-fund --loglevel error "${packages[@]}" >/dev/null
    echo "${packages[*]}" >"$folder/.holds"
  fi
  echo "$folder/node_modules/.bin/$1"
  ;;
browsers)
  npm_install browser-peers @playwright/mcp@0.0.88 agent-browser@0.41 node@22.23.3
  command -v chromium >/dev/null || apt_install chromium >&2
  # Its native program is run directly, as after a global install, and not through Node.
  modules=$TOOLS/browser-peers/node_modules
  native=$modules/agent-browser/bin/agent-browser-linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
  chmod +x "$native"
  ln -sf "$native" "$modules/.bin/agent-browser"
  echo "$modules/.bin"
  ;;
miniwob)
  # Only its pages are used, so what it depends on is left out.
  if [ ! -d "$TOOLS/miniwob/miniwob/html" ]; then
    pip_install pip pip >&2
    "$TOOLS/pip/bin/pip" install -q --disable-pip-version-check --no-deps --target "$TOOLS/miniwob" miniwob==1.1.0 >&2
  fi
  echo "$TOOLS/miniwob/miniwob/html"
  ;;
cua-driver)
  pip_install cua-driver cua-driver==0.37.0 >&2
  echo "$TOOLS/cua-driver/bin/cua-driver"
  ;;
django)
  # Its source package, as a large repository that nobody wrote for these benchmarks.
  pip_download django --no-deps --no-binary django django==5.2.7 >&2
  echo "$TOOLS/django/django-5.2.7.tar.gz"
  ;;
nats-server)
  apt_install nats-server >&2
  PATH=$PATH:/usr/sbin command -v nats-server
  ;;
rg)
  apt_install ripgrep >&2
  command -v rg
  ;;
*)
  echo "There is no peer called $1." >&2
  exit 2
  ;;
esac
