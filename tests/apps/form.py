"""A GTK 3 form. Usage: form.py OUTPUT [FIELD...]

Save appends the fields to OUTPUT as one line of JSON, empties them and says "Saved N".
Only their place ties the fields to their labels, as in many real applications.
"""

import json
import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

GLib.set_prgname("form")
output, names = sys.argv[1], sys.argv[2:] or ["Name"]
fields = {name: Gtk.Entry() for name in names}
status = Gtk.Label(label="Ready")
saved = []


def save(_button):
    saved.append({name: field.get_text() for name, field in fields.items()})
    with open(output, "a", encoding="utf-8") as file:
        print(json.dumps(saved[-1], ensure_ascii=False), file=file)
    for field in fields.values():
        field.set_text("")
    status.set_text(f"Saved {len(saved)}")


grid = Gtk.Grid(row_spacing=4, column_spacing=8, margin=8)
for row, (name, field) in enumerate(fields.items()):
    grid.attach(Gtk.Label(label=f"{name}:", xalign=0), 0, row, 1, 1)
    grid.attach(field, 1, row, 1, 1)
button = Gtk.Button(label="Save")
button.connect("clicked", save)
grid.attach(button, 1, len(fields), 1, 1)
grid.attach(status, 1, len(fields) + 1, 1, 1)
window = Gtk.Window(title="Form", child=grid)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
