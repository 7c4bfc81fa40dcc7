"""One window of everyday controls. Usage: controls_gtk.py 3|4 OUTPUT

controls_qt.py and controls_web.py have the same ones. Submit writes what they hold to OUTPUT as JSON.
"""

import json
import os
import sys

import gi

version, output = sys.argv[1:3]
gi.require_version("Gtk", f"{version}.0")
from gi.repository import GLib, Gtk  # noqa: E402

COLOURS = ["Red", "Green", "Blue"]

GLib.set_prgname("controls")
Gtk.init(*([[]] if version == "3" else []))
loop = GLib.MainLoop()


def put(holder, child):
    if version == "3":
        holder.add(child)
    elif isinstance(holder, Gtk.Box):
        holder.append(child)
    else:
        holder.set_child(child)
    return child


def show(window):
    if version == "3":
        window.show_all()
    window.present()


def button(holder, label, clicked):
    put(holder, Gtk.Button(label=label)).connect("clicked", lambda _: clicked())


def submit():
    held = {
        "name": name.get_text(),
        "password": password.get_text(),
        "notes": notes.get_buffer().props.text,
        "count": count.get_value_as_int(),
        "colour": COLOURS[colour.get_active() if version == "3" else colour.get_selected()],
        "agree": agree.get_active(),
        "far": far.get_active(),
    }
    with open(f"{output}.new", "w", encoding="utf-8") as file:
        json.dump(held, file)
    os.replace(f"{output}.new", output)
    status.set_text("Submitted")


def confirm():
    dialog = Gtk.Dialog(title="Sure", transient_for=window, modal=True)
    dialog.add_button("Yes", Gtk.ResponseType.YES)
    dialog.connect("response", lambda *_: (dialog.destroy(), submit()))
    show(dialog)
    if version == "3":
        dialog.run()


name, notes = Gtk.Entry(), Gtk.TextView(height_request=50)
password = Gtk.Entry(visibility=False) if version == "3" else Gtk.PasswordEntry()
count = Gtk.SpinButton.new_with_range(0, 99, 1)
if version == "3":
    colour = Gtk.ComboBoxText()
    for choice in COLOURS:
        colour.append_text(choice)
    colour.set_active(0)
else:
    colour = Gtk.DropDown.new_from_strings(COLOURS)

window = Gtk.Window(title="Controls")
page = put(window, Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=4))
grid = put(page, Gtk.Grid(row_spacing=4, column_spacing=8))
fields = {"Name": name, "Password": password, "Notes": notes, "Count": count, "Colour": colour}
for row, (label, field) in enumerate(fields.items()):
    grid.attach(Gtk.Label(label=f"{label}:"), 0, row, 1, 1)
    grid.attach(field, 1, row, 1, 1)
agree = put(page, Gtk.CheckButton(label="Agree"))
scroller = put(page, Gtk.ScrolledWindow(height_request=60))
tall = put(scroller, Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=600))
put(tall, Gtk.Label(label="Near"))
far = put(tall, Gtk.CheckButton(label="Far"))
button(page, "Submit", confirm)
status = put(page, Gtk.Label(label="Ready"))
window.connect("destroy", lambda _: loop.quit())
show(window)
loop.run()
