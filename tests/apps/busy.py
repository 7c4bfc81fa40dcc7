"""A field whose application stalls whenever the field is emptied. Usage: busy.py OUTPUT

Enter writes its text to OUTPUT.
"""

import sys
import time
from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

GLib.set_prgname("busy")
field = Gtk.Entry(text="Ready")
field.connect("changed", lambda _: field.get_text() or time.sleep(2))
field.connect("activate", lambda _: Path(sys.argv[1]).write_text(field.get_text(), encoding="utf-8"))
Gtk.Window(title="Busy", child=field).show_all()
Gtk.main()
