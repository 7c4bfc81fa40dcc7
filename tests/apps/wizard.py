"""A GTK 3 login, then a wizard that a dialog interrupts. Usage: wizard.py OUTPUT PAGE

The dialog comes on leaving page PAGE (1 or 2). Finish appends the answers to OUTPUT and starts over.
"""

import json
import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

GLib.set_prgname("wizard")
output, surprise = sys.argv[1], int(sys.argv[2])
pages, fields = Gtk.Stack(), {}


def page(number, labels, button, clicked):
    grid = Gtk.Grid(row_spacing=4, column_spacing=8, margin=8)
    for row, label in enumerate(labels):
        fields[label] = Gtk.Entry(visibility=label != "Password")
        grid.attach(Gtk.Label(label=f"{label}:"), 0, row, 1, 1)
        grid.attach(fields[label], 1, row, 1, 1)
    made = Gtk.Button(label=button)
    made.connect("clicked", lambda _: clicked(number))
    grid.attach(made, 1, len(labels), 1, 1)
    pages.add_named(grid, str(number))


def log_in(number):
    if fields["Password"].get_text() == "c0rrect-hörse":
        advance(number)


def advance(number):
    pages.set_visible_child_name(str(number + 1))
    if number == surprise:
        dialog = Gtk.MessageDialog(transient_for=window, text="An update is ready")
        dialog.add_button("Not now", Gtk.ResponseType.CANCEL)
        dialog.run()
        dialog.destroy()


def finish(_number):
    answers = {label: field.get_text() for label, field in fields.items() if label != "Password"}
    with open(output, "a", encoding="utf-8") as file:
        print(json.dumps(answers), file=file)
    for field in fields.values():
        field.set_text("")
    pages.set_visible_child_name("0")


page(0, ["User", "Password"], "Log in", log_in)
page(1, ["Company"], "Next", advance)
page(2, ["City"], "Next", advance)
page(3, ["Plan"], "Finish", finish)
window = Gtk.Window(title="Wizard", child=pages)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
