"""The application that tests/contract operates on Linux. Its status line tells what was done to it."""

import itertools

import gi

gi.require_versions({"Gtk": "3.0", "Gdk": "3.0"})
from gi.repository import Gdk, GLib, Gtk  # noqa: E402

GLib.set_prgname("contract")
status, counts = Gtk.Label(label="Status: ready"), itertools.count(1)
# Where the left button went down, unless that press has been told of already.
pressed_at: list[float] = []


def say(what: str) -> None:
    status.set_text(f"Status: {what}")


def ask(_: Gtk.Widget) -> None:
    dialog = Gtk.Dialog(title="Question", transient_for=window, modal=True)
    dialog.add_button("Yes", Gtk.ResponseType.YES)
    if dialog.run() == Gtk.ResponseType.YES:
        say("answered")
    dialog.destroy()


def press(_: Gtk.Widget, event: Gdk.EventButton) -> None:
    pressed_at.clear()
    if event.button == 3:
        say("right")
    elif event.type == Gdk.EventType.DOUBLE_BUTTON_PRESS:
        say("double")
    else:
        pressed_at.append(event.x)


def release(_: Gtk.Widget, event: Gdk.EventButton) -> None:
    if pressed_at:
        say("drag" if abs(event.x - pressed_at.pop()) >= 30 else "click")


ping, file, bar = Gtk.MenuItem(label="Ping"), Gtk.MenuItem(label="File", submenu=Gtk.Menu()), Gtk.MenuBar()
ping.connect("activate", lambda _: say("ping"))
file.get_submenu().add(ping)
bar.add(file)
count, question = Gtk.Button(label="Count"), Gtk.Button(label="Ask")
count.connect("clicked", lambda _: say(f"count {next(counts)}"))
question.connect("clicked", ask)
colour = Gtk.ComboBoxText()
for choice in ("Red", "Green", "Blue"):
    colour.append_text(choice)
colour.set_active(0)
red, pad = Gtk.CssProvider(), Gtk.EventBox(child=Gtk.Label(label="Pad", height_request=80))
red.load_from_data(b"* { background: #ff0000; }")
pad.get_child().get_style_context().add_provider(red, Gtk.STYLE_PROVIDER_PRIORITY_USER)
pad.add_events(Gdk.EventMask.SCROLL_MASK)
pad.connect("button-press-event", press)
pad.connect("button-release-event", release)
pad.connect("scroll-event", lambda *_: say("wheel"))

page = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=4)
for control in (
    bar,
    Gtk.Entry(),
    Gtk.Entry(visibility=False, text="hunter2"),
    Gtk.CheckButton(label="Agree"),
    count,
    Gtk.Button(label="Locked", sensitive=False),
    question,
    Gtk.Scale.new_with_range(Gtk.Orientation.HORIZONTAL, 0, 100, 1),
    colour,
    pad,
    status,
):
    page.add(control)
window = Gtk.Window(title="Contract", default_width=400, child=page)
# A title bar of its own gives it a shadow on Wayland, which its controls are measured from.
window.set_titlebar(Gtk.HeaderBar(title="Contract"))
window.connect("key-press-event", lambda _, event: say("f5") if event.keyval == Gdk.KEY_F5 else None)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
