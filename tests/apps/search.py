"""A GTK 3 window with two placeholders, one of them in a field that has a label."""

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

GLib.set_prgname("search")
row = Gtk.Box(spacing=8)
row.add(Gtk.Button(label="Back"))
row.add(Gtk.Entry(placeholder_text="Find a part"))
row.add(Gtk.Label(label="Limit:"))
row.add(Gtk.Entry(placeholder_text="none"))
Gtk.Window(title="Search", child=row).show_all()
Gtk.main()
