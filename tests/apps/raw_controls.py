"""Lists what a person can see and use, by a plain walk of AT-SPI. Usage: raw_controls.py NAME

It prints a JSON list of {"control": its name} and {"text": what it says}.
"""

import json
import sys

import pyatspi

USABLE = {
    *("push button", "toggle button", "check box", "radio button", "link", "page tab", "menu", "menu item"),
    *("entry", "text", "password text", "spin button", "slider", "combo box", "date editor"),
}
TEXTS = {"label", "static", "paragraph", "heading", "table cell", "list item", "column header"}
# One action operates these as a whole.
WHOLE = {"combo box", "spin button", "push button", "menu", "entry", "scroll bar", "date editor"}
SHEET = 10_000
found = []


def own_text(node):
    try:
        text = node.queryText()
    except NotImplementedError:
        return node.name
    return text.getText(0, text.characterCount)


def is_drawn(node):
    box = node.queryComponent().getExtents(pyatspi.DESKTOP_COORDS)
    return box.width > 0 and box.height > 0 and box.x + box.width > 0 and box.y + box.height > 0


def has_click(node):
    try:
        action = node.queryAction()
    except NotImplementedError:
        return False
    return action.nActions > 0 and action.getName(0) == "click"


def visit(node):
    role = node.getRoleName()
    if not node.getState().contains(pyatspi.STATE_SHOWING):
        return
    # LibreOffice has a second menu bar with no height, whose menus claim to be drawn.
    if role == "menu bar" and not is_drawn(node):
        return
    if role in USABLE or (role == "section" and node.childCount == 0 and has_click(node)):
        if is_drawn(node):
            found.append({"control": node.name.strip().rstrip(":")})
    elif role in TEXTS and (node.childCount == 0 or "Gecko" in node.getApplication().toolkitName):
        runs = (run.strip().rstrip(":") for run in own_text(node).split("\ufffc"))
        found.extend({"text": run} for run in runs if run and is_drawn(node))
    if role == "table" and not 0 <= node.childCount < SHEET:
        children = [
            node.queryTable().getAccessibleAt(row, column) for row in range(20) for column in range(8)
        ]
    else:
        children = [] if role in WHOLE else list(node)
    for child in filter(None, children):
        visit(child)


for application in filter(None, pyatspi.Registry.getDesktop(0)):
    if sys.argv[1].lower() in application.name.lower():
        for window in application:
            visit(window)
print(json.dumps(found))
