"""A Tk form, which has no accessibility. Usage: form_tk.py OUTPUT [ZOOM [STARS]]

Submit appends the fields to OUTPUT as one line of JSON. So do the buttons that have only an icon,
with the icon's name. Idle does nothing. The star is also saved as OUTPUT.png, at its plain size.
"""

import json
import sys
import tkinter as tk

output = sys.argv[1]
zoom, stars = (int(word) for word in [*sys.argv[2:], "1", "1"][:2])
root = tk.Tk(className="customers")
root.title("Customers")
root.option_add("*Font", ("DejaVu Sans", -13 * zoom))
root.configure(padx=12, pady=12)
fields = {name: tk.Entry(root, width=24) for name in ("Full name", "City", "Phone")}
status = tk.Label(root, text="Ready")
submitted = []


def write(record):
    with open(output, "a", encoding="utf-8") as file:
        print(json.dumps(record, ensure_ascii=False), file=file)


def submit():
    submitted.append([field.get() for field in fields.values()])
    write(submitted[-1])
    status.configure(text=f"Stored record {len(submitted)}")


def icon(inside):
    image = tk.PhotoImage(width=24, height=24)
    shade = [["#204080" if inside(x - 12, y - 12) else "#d9d9d9" for x in range(24)] for y in range(24)]
    image.put(shade)
    return image


def pressed(name):
    write(name)
    status.configure(text=f"Pressed {name}")


star = icon(lambda x, y: (abs(x) + 1) * (abs(y) + 1) < 16 and max(abs(x), abs(y)) < 10)
star.write(f"{output}.png", format="png")
ring = icon(lambda x, y: 30 < x * x + y * y < 90)
icons = [("ring", ring.zoom(zoom)), *[("star", star.zoom(zoom))] * stars]
for row, (name, field) in enumerate(fields.items()):
    tk.Label(root, text=f"{name}:").grid(row=row, column=0, sticky="w")
    field.grid(row=row, column=1, pady=4)
fields["City"].insert(0, "Nowhere")
buttons = tk.Frame(root)
buttons.grid(row=3, columnspan=2, pady=8)
tk.Button(buttons, text="Submit", command=submit).pack(side="left")
tk.Button(buttons, text="Idle").pack(side="left", padx=8)
for name, image in icons:
    tk.Button(buttons, image=image, command=lambda name=name: pressed(name)).pack(side="left", padx=4)
status.grid(row=4, columnspan=2)
root.mainloop()
