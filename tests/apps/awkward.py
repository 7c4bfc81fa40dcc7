"""A GTK 3 window of controls that trip agents up. Usage: awkward.py OUTPUT [ROWS]

Whatever has an effect appends a line to OUTPUT.
"""

import sys

import gi

gi.require_version("Gtk", "3.0")
gi.require_version("Gdk", "3.0")
from gi.repository import Gdk, GLib, Gtk  # noqa: E402

GLib.set_prgname("awkward")
output, rows = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 3


def log(line):
    with open(output, "a", encoding="utf-8") as file:
        print(line, file=file)


def button(label, clicked, **properties):
    made = Gtk.Button(label=label, **properties)
    made.connect("clicked", clicked)
    page.add(made)
    return made


def field(label, **properties):
    row, entry = Gtk.Box(spacing=8), Gtk.Entry(**properties)
    row.add(Gtk.Label(label=f"{label}:"))
    row.add(entry)
    page.add(row)
    entry.connect("activate", lambda _: log(f"{label}={entry.get_text()}"))
    return entry


def paint(_button):
    style = Gtk.CssProvider()
    style.load_from_data(b"window { background: #0000ff }")
    Gtk.StyleContext.add_provider_for_screen(window.get_screen(), style, 800)


def menu_of(label):
    menu, item = Gtk.Menu(), Gtk.MenuItem(label=label)
    item.connect("activate", lambda _: log(label))
    menu.add(item)
    menu.show_all()
    return menu


def compose(entry, event):
    """Takes letters for itself, as an input method does."""
    letter = chr(Gdk.keyval_to_unicode(event.keyval))
    if letter.isalpha() and not event.state & Gdk.ModifierType.CONTROL_MASK:
        entry.emit("insert-at-cursor", "字")
        return True
    return False


window = Gtk.Window(title="Awkward", default_width=400)
page = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=4)
window.add(page)
bar = Gtk.MenuBar()
bar.add(Gtk.MenuItem(label="Tools", submenu=menu_of("Reindex")))
page.add(bar)

button("Inert", lambda _: None)
button("Locked", lambda _: log("Locked"), sensitive=False)
button("Theme", paint)
button("Add", lambda _: log("first Add"))
button("Add", lambda _: log("second Add"))
button("Vanish", lambda it: it.destroy())
button("Delete all", lambda it: (log("Delete all"), it.set_sensitive(False)))
button("Count", lambda _: (log("Count"), window.set_title(window.get_title() + "!")))
button("Later", lambda _: GLib.timeout_add(2500, status.set_text, "Finished"))
field("Source", text="carried over")
field("Copy")
field("Short", max_length=3)
field("Composed").connect("key-press-event", compose)

card = button("Card", lambda _: None)
card.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
card.drag_source_add_text_targets()
card.connect("drag-data-get", lambda _card, _drag, data, *_: data.set_text("Card", -1))
tray = button("Tray", lambda _: None)
tray.drag_dest_set(Gtk.DestDefaults.ALL, [], Gdk.DragAction.COPY)
tray.drag_dest_add_text_targets()
tray.connect("drag-data-received", lambda *args: log(f"dropped {args[4].get_text()}"))
context = menu_of("Inspect")
tray.connect("button-press-event", lambda _, event: event.button == 3 and context.popup_at_pointer(event))

store = Gtk.ListStore(str)
for number in range(1, rows + 1):
    store.append([f"Row {number}"])
table = Gtk.TreeView(model=store)
table.append_column(Gtk.TreeViewColumn("Rows", Gtk.CellRendererText(), text=0))
table.connect("row-activated", lambda _, path, _column: log(f"opened {store[path][0]}"))
scroller = Gtk.ScrolledWindow(height_request=120, child=table)
page.add(scroller)
status = Gtk.Label(label="Ready")
page.add(status)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
