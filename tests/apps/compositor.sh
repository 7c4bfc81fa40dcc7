#!/usr/bin/env bash
# Turns the private desktop that it is run on into a Wayland one, and runs a command there.
# Usage: crewhand gui desktop -- compositor.sh sway|wlroots|gnome COMMAND...
#
# `wlroots` is sway without its own socket, as a stand-in for the other compositors of that family.
# `gnome` is Mutter with GNOME's portals. What is started here ends with the private desktop.
set -euo pipefail
kind=$1 here=$(dirname "$0") at=$XDG_RUNTIME_DIR/compositor
shift
mkdir "$at"
unset DISPLAY XAUTHORITY GDK_BACKEND
export XDG_SESSION_TYPE=wayland QT_QPA_PLATFORM=wayland

start() {
  "$@" </dev/null >>"$at/log" 2>&1 &
}

# Takes over the variables that the compositor gives its children, once they are written.
tell="env >$at/env.new && mv $at/env.new $at/env"
adopt() {
  until [ -e "$at/env" ]; do
    kill -0 $! || { cat "$at/log" >&2; exit 1; }
    sleep 0.02
  done
  while read -r pair; do export "${pair?}"; done < <(grep -E "^($1)=" "$at/env")
}

if [ "$kind" = gnome ]; then
  # With the session bus in place of the system's, which need not exist.
  export XDG_CURRENT_DESKTOP=GNOME DBUS_SYSTEM_BUS_ADDRESS=$DBUS_SESSION_BUS_ADDRESS
  start pipewire
  until [ -e "$XDG_RUNTIME_DIR/pipewire-0" ]; do kill -0 $! && sleep 0.02 || exit 1; done
  start mutter --headless --wayland --sm-disable --virtual-monitor 1440x900 -- sh -c "$tell; exec sleep infinity"
  adopt 'DISPLAY|XAUTHORITY|WAYLAND_DISPLAY'
  service() {
    start "${@:2}"
    gdbus wait --session --timeout 100 "$1"
  }
  service org.gnome.Shell.Screenshot /usr/bin/python3 "$here/gnome_user.py" "$at"
  service org.freedesktop.impl.portal.PermissionStore env XDG_DATA_HOME="$at" /usr/libexec/xdg-permission-store
  # As if the user had once allowed screenshots, which only GNOME Shell can ask about.
  store=org.freedesktop.impl.portal.PermissionStore
  gdbus call --session --dest $store --object-path "/${store//.//}" --method $store.SetPermission \
    screenshot true screenshot '' "['yes']" >/dev/null
  service org.freedesktop.impl.portal.desktop.gnome /usr/libexec/xdg-desktop-portal-gnome
  service org.freedesktop.portal.Desktop /usr/libexec/xdg-desktop-portal
else
  cat >"$at/config" <<CONFIG
output * resolution 1440x900
xwayland force
for_window [title=".*"] floating enable
exec "xhost +si:localuser:$(id -un) && $tell"
CONFIG
  # Sway refuses to run as root.
  as_user=()
  if [ "$(id -u)" = 0 ]; then
    as_user=(setpriv --reuid nobody --regid nogroup --clear-groups)
    chown -R nobody "$at"
    chmod o+x "$XDG_RUNTIME_DIR"
  fi
  start env XDG_RUNTIME_DIR="$at" HOME="$at" WLR_BACKENDS=headless WLR_RENDERER=pixman WLR_LIBINPUT_NO_DEVICES=1 \
    "${as_user[@]}" sway --config "$at/config"
  adopt "DISPLAY|WAYLAND_DISPLAY$([ "$kind" = wlroots ] || echo '|SWAYSOCK')"
  export WAYLAND_DISPLAY=$at/$WAYLAND_DISPLAY
  # A keyboard that stays plugged in. Without one, no window has the focus.
  start wtype -s 3600000
fi
"$@"
