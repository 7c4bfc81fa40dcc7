#!/usr/bin/env bash
# Installs what the tests of batches need.
#   nats-server, openssl    the queue, and certificates for it
#   $TOOLS/batch/bin/python a JUnit parser and a Markdown parser
#   $TOOLS/actionlint/bin   actionlint, and the shellcheck that it runs on each script
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/../packages.sh"

apt_install git nats-server openssl jq bsdutils
pip_install batch junitparser==5.0.3 markdown-it-py==3.0.0
conda_install actionlint actionlint=1.7.12 shellcheck
