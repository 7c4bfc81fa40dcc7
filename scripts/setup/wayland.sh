#!/usr/bin/env bash
# Installs two Wayland compositors that run headless: one with the wlroots protocols, one with portals.
set -euo pipefail
# shellcheck source=scripts/packages.sh
. "$(dirname "$0")/../packages.sh"

apt_install sway swaylock xwayland qtwayland5 wtype wl-clipboard x11-xserver-utils \
  mutter pipewire xdg-desktop-portal xdg-desktop-portal-gnome
