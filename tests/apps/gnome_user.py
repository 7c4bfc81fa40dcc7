"""What a headless Mutter lacks of a GNOME desktop. Usage: gnome_user.py FOLDER

- A keyboard and a mouse that stay plugged in.
- Somebody who answers the portal's question: no if FOLDER/refuse exists, else yes.
- GNOME Shell's camera, which here always takes the same green picture.
"""

import sys
import time
from pathlib import Path
from typing import Any

import gi
import pyatspi

gi.require_version("GdkPixbuf", "2.0")
from gi.repository import GdkPixbuf, Gio, GLib  # noqa: E402

REMOTE = "org.gnome.Mutter.RemoteDesktop"
CAMERA = """<node><interface name="org.gnome.Shell.Screenshot"><method name="Screenshot">
<arg type="b"/><arg type="b"/><arg type="s"/><arg type="b" direction="out"/><arg type="s" direction="out"/>
</method></interface></node>"""

folder, bus = Path(sys.argv[1]), Gio.bus_get_sync(Gio.BusType.SESSION)
pressed_at: dict[str, float] = {}


def call(path: str, interface: str, method: str, arguments: GLib.Variant | None = None) -> Any:
    return bus.call_sync(REMOTE, path, interface, method, arguments, None, 0, -1).unpack()


def plug_in(*_: object) -> None:
    (session,) = call("/org/gnome/Mutter/RemoteDesktop", REMOTE, "CreateSession")
    call(session, f"{REMOTE}.Session", "Start")
    for down in (True, False):
        call(session, f"{REMOTE}.Session", "NotifyKeyboardKeycode", GLib.Variant("(ub)", (42, down)))
    call(session, f"{REMOTE}.Session", "NotifyPointerMotionRelative", GLib.Variant("(dd)", (1, 1)))
    Gio.bus_own_name_on_connection(bus, "org.gnome.Shell.Screenshot", 0)


def answer() -> bool:
    def find(app: Any, role: str, name: str) -> Any:
        return pyatspi.findDescendant(app, lambda it: it.getRoleName() == role and name in it.name)

    try:
        for app in pyatspi.Registry.getDesktop(0):
            if app and "portal" in app.name:
                app.clearCache()
                control = find(app, "check box", "Allow remote interaction")
                if control and control.getState().contains(pyatspi.STATE_CHECKED):
                    button = find(app, "push button", "Cancel" if (folder / "refuse").exists() else "Share")
                    if button:
                        button.queryAction().doAction(0)
                # The switch takes a moment to slide over, and a second press would turn it off again.
                elif control and time.monotonic() > pressed_at.get(control.path, 0) + 5:
                    pressed_at[control.path] = time.monotonic()
                    control.queryAction().doAction(0)
    except GLib.Error:
        pass  # The question closed meanwhile.
    return True


def shoot(*arguments: Any) -> None:
    picture = GdkPixbuf.Pixbuf.new(GdkPixbuf.Colorspace.RGB, False, 8, 1440, 900)
    picture.fill(0x00FF00FF)
    picture.savev(str(folder / "shot 1.png"), "png")
    arguments[-1].return_value(GLib.Variant("(bs)", (True, str(folder / "shot 1.png"))))


bus.register_object("/org/gnome/Shell/Screenshot", Gio.DBusNodeInfo.new_for_xml(CAMERA).interfaces[0], shoot)
Gio.bus_watch_name_on_connection(bus, REMOTE, 0, plug_in)
GLib.timeout_add(500, answer)
GLib.MainLoop().run()
