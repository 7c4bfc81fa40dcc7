#!/usr/bin/env bash
# Installs what scripts/cross needs to lint the Windows and macOS code from Linux.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/../packages.sh"

targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
# conda-forge has no macOS library for Rust 1.95. Without its dependencies, Rust links with the system's compiler.
packages=(rust rust-src "rust-std-$(uname -m)-unknown-linux-gnu" "${targets[@]/#/rust-std-}")
conda_install cross --no-deps "${packages[@]/%/=1.96.0}"
