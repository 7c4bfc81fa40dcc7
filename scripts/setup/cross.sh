#!/usr/bin/env bash
# Installs what scripts/cross needs to lint the Windows and macOS code from Linux.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/../packages.sh"

targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
if ! command -v micromamba >/dev/null; then
  need_rust
  rustup target add "${targets[@]}"
  exec rustup component add rust-src
fi

# conda-forge has no macOS library for Rust 1.95. Without its dependencies, Rust links with the system's compiler.
packages=(rust rust-src "rust-std-$(uname -m)-unknown-linux-gnu" "${targets[@]/#/rust-std-}")
conda_install cross --no-deps "${packages[@]/%/=1.96.0}"
