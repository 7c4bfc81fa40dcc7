"""A GTK 3 window with a tree, but for a canvas that it draws itself. Usage: canvas.py OUTPUT

A click on the canvas appends the word that it is on, or "nothing", to OUTPUT as a line of JSON.
"""

import json
import sys

import gi

gi.require_version("Gdk", "3.0")
gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, GLib, Gtk  # noqa: E402

GLib.set_prgname("canvas")
WORDS = {"Harbour": (30, 30), "Brücke": (170, 90)}
canvas = Gtk.DrawingArea(width_request=300, height_request=140)
canvas.add_events(Gdk.EventMask.BUTTON_PRESS_MASK)
layouts = {word: canvas.create_pango_layout(word) for word in WORDS}
status = Gtk.Label(label="Pick a place")


def draw(_canvas, context):
    for word, (x, y) in WORDS.items():
        Gtk.render_layout(canvas.get_style_context(), context, x, y, layouts[word])


def click(_canvas, event):
    hit = "nothing"
    for word, (x, y) in WORDS.items():
        width, height = layouts[word].get_pixel_size()
        if x <= event.x < x + width and y <= event.y < y + height:
            hit = word
    with open(sys.argv[1], "a", encoding="utf-8") as file:
        print(json.dumps(hit), file=file)
    status.set_text(f"Picked {hit}")


canvas.connect("draw", draw)
canvas.connect("button-press-event", click)
box = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
box.add(canvas)
box.add(status)
window = Gtk.Window(title="Map", child=box)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
