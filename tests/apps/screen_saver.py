"""Says on the session bus that the screen is locked, as GNOME does, beside a locker that never answers.

Then makes the file it is given.
"""

import pathlib
import sys

from gi.repository import Gio, GLib

METHOD = '<method name="GetActive"><arg type="b" direction="out"/></method>'

bus = Gio.bus_get_sync(Gio.BusType.SESSION)


def serve(locker, answer, ready):
    name = f"org.{locker}.ScreenSaver"
    node = Gio.DBusNodeInfo.new_for_xml(f'<node><interface name="{name}">{METHOD}</interface></node>')
    bus.register_object(f"/org/{locker}/ScreenSaver", node.interfaces[0], lambda *call: answer(call[-1]))
    Gio.bus_own_name_on_connection(bus, name, Gio.BusNameOwnerFlags.NONE, lambda *_: ready())


unanswered = []
serve("freedesktop", unanswered.append, lambda: None)
serve("gnome", lambda call: call.return_value(GLib.Variant("(b)", [True])), pathlib.Path(sys.argv[1]).touch)
GLib.MainLoop().run()
