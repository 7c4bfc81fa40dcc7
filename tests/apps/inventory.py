"""A GTK 3 form that checks what it is given. Usage: inventory.py OUTPUT [QUIRK...]

Save appends a record to OUTPUT as one line of JSON, or opens a dialog if Qty is no number.
The quirks: `renamed` calls that button Store, `nag` opens a tip after the first record, `stall`
never says that the item "stall" was saved, `aloof` keeps the focus from Qty, `forgetful` replaces
the item when Qty changes, `rounding` makes Qty 10 as it loses the focus, `wary` opens a dialog then,
`swapping` puts a new Qty field in place of the old as the item changes, and `full` adds a password,
a choice, a check box and a button with only an icon.
"""

import json
import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

GLib.set_prgname("inventory")
output, quirks = sys.argv[1], sys.argv[2:]
item, qty, password = Gtk.Entry(hexpand=True), Gtk.Entry(), Gtk.Entry(visibility=False)
qty.set_can_focus("aloof" not in quirks)
if "forgetful" in quirks:
    qty.connect("changed", lambda _: item.set_text("unknown"))
size, gift = Gtk.ComboBoxText(), Gtk.CheckButton(label="Gift")
icon = Gtk.Button(halign=Gtk.Align.START)
status = Gtk.Label(label="Ready")
saved = []


def write(record):
    with open(output, "a", encoding="utf-8") as file:
        print(json.dumps(record, ensure_ascii=False), file=file)


def tell(text, answer):
    dialog = Gtk.MessageDialog(transient_for=window, modal=True, text=text)
    dialog.add_button(answer, 0)
    dialog.connect("response", lambda *_: dialog.destroy())
    dialog.show()


def save(_button):
    if not qty.get_text().isdigit():
        status.set_text("Refused")
        tell("Qty must be a number", "OK")
        return
    saved.append([item.get_text(), qty.get_text()])
    more = [password.get_text(), size.get_active_text(), gift.get_active()]
    write(saved[-1] + (more if "full" in quirks else []))
    stalls = "stall" in quirks and item.get_text() == "stall"
    status.set_text("Working" if stalls else f"Saved {len(saved)}")
    for field in (item, qty, password):
        field.set_text("")
    if "nag" in quirks and len(saved) == 1:
        tell("Did you know that there is a newsletter?", "Not now")


button = Gtk.Button(label="Store" if "renamed" in quirks else "Save")
button.connect("clicked", save)
rows = [("Item:", item), ("Qty:", qty)]
if "full" in quirks:
    for choice in ("Small", "Large"):
        size.append_text(choice)
    size.set_active(0)
    icon.add(Gtk.Arrow(arrow_type=Gtk.ArrowType.RIGHT, width_request=24, height_request=24))
    icon.connect("clicked", lambda _: write("icon"))
    rows += [("Password:", password), ("Size:", size), ("", gift), ("", icon)]


def swap(_item):
    global qty
    grid.remove(qty)
    qty = Gtk.Entry(visible=True)
    grid.attach(qty, 1, 1, 1, 1)
    grid.check_resize()


if "swapping" in quirks:
    item.connect("changed", swap)
if "rounding" in quirks:
    qty.connect("focus-out-event", lambda *_: qty.set_text("10"))
if "wary" in quirks:
    qty.connect("focus-out-event", lambda *_: tell("That is a lot", "OK"))
grid = Gtk.Grid(row_spacing=4, column_spacing=8, margin=8)
for row, (name, control) in enumerate([*rows, ("", button), ("", status)]):
    grid.attach(Gtk.Label(label=name, xalign=0), 0, row, 1, 1)
    grid.attach(control, 1, row, 1, 1)
window = Gtk.Window(title="Inventory", child=grid)
window.connect("destroy", Gtk.main_quit)


def report_places():
    """Lets a test find the controls with the pointer, as a person does with their eyes."""
    places = {"item": item, "qty": qty, "size": size, "gift": gift, "icon": icon, "save": button}
    centres = {}
    for name, control in places.items():
        box = control.get_allocation()
        centres[name] = [box.x + min(box.width // 2, 20), box.y + box.height // 2]
    with open(f"{output}.places", "w", encoding="utf-8") as file:
        json.dump(centres, file)


window.show_all()
GLib.idle_add(report_places, priority=GLib.PRIORITY_LOW)
Gtk.main()
