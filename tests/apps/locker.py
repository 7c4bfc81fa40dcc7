"""Covers the screen and holds the keyboard, as a screen locker does. Then makes the file it is given."""

import pathlib
import sys

import gi

gi.require_version("Gtk", "3.0")
gi.require_version("Gdk", "3.0")
from gi.repository import Gdk, Gtk  # noqa: E402


def lock(window, _event):
    seat = window.get_display().get_default_seat()
    seat.grab(window.get_window(), Gdk.SeatCapabilities.ALL, False, None, None, None)
    pathlib.Path(sys.argv[1]).touch()


screen = Gdk.get_default_root_window()
cover = Gtk.Window(type=Gtk.WindowType.POPUP)
cover.resize(screen.get_width(), screen.get_height())
cover.connect("map-event", lock)
cover.show()
Gtk.main()
