"""Says on the session bus that the screen is locked, as GNOME does. Then makes the file it is given."""

import pathlib
import sys

from gi.repository import Gio, GLib

NAME = "org.gnome.ScreenSaver"
METHOD = '<method name="GetActive"><arg type="b" direction="out"/></method>'

interface = Gio.DBusNodeInfo.new_for_xml(
    f'<node><interface name="{NAME}">{METHOD}</interface></node>'
).interfaces[0]
bus = Gio.bus_get_sync(Gio.BusType.SESSION)
bus.register_object(
    "/org/gnome/ScreenSaver", interface, lambda *call: call[-1].return_value(GLib.Variant("(b)", [True]))
)
Gio.bus_own_name_on_connection(
    bus, NAME, Gio.BusNameOwnerFlags.NONE, lambda *_: pathlib.Path(sys.argv[1]).touch()
)
GLib.MainLoop().run()
