#!/usr/bin/env bash
# Installs the MCP servers, the conformance suite and the Python SDK that the tests talk to.
#   $TOOLS/mcp/bin                      mcp-server-git, mcp-server-time, and a python with the SDK
#   $TOOLS/mcp-node/node_modules/.bin   Node 22, and the programs from npm
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

pip_install mcp mcp-server-git==2026.10.19 mcp-server-time==2026.10.19
# The servers choose their own version of the SDK, so the newest has an environment to itself.
pip_install mcp-sdk mcp==2.4.1

# The conformance suite needs Node 22, which is newer than Debian's. The `node` package holds it.
packages=(
  node@22.23.3
  @modelcontextprotocol/conformance@0.1.16
  @modelcontextprotocol/server-everything@2026.8.31
  @modelcontextprotocol/server-filesystem@2026.8.31
  @playwright/mcp@0.0.86
)
npm_install mcp-node "${packages[@]}"

# Playwright's server drives the system's browser.
command -v chromium >/dev/null || apt_install chromium
