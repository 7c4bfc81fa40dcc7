#!/usr/bin/env bash
# Installs openssl, with which the gateway's tests make a private certificate authority.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

apt_install openssl
