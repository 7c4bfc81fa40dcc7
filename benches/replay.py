#!/usr/bin/env python3
"""Times `gui replay` entering 10 CSV rows, then 100, into a GTK form of 15 fields.

The time is that of the whole command, with the form already open and no model configured. Each
record is checked. Exits 1 if the 10 rows take 10 s, or each of the 100 costs over 1.2 times as much.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIELDS = [f"Field {n}" for n in range(1, 16)]
FORM = Path(__file__).resolve().parent.parent / "tests/apps/form.py"
MOST_SECONDS = 10.0
MOST_RATIO = 1.2


def write_flow(path: Path) -> None:
    steps: list[dict[str, object]] = [
        {"action": "input", "name": name, "text": "{{" + name + "}}"} for name in FIELDS
    ]
    steps += [{"action": "click", "name": "Save"}, {"action": "wait_until", "name": "Saved", "changed": True}]
    path.write_text(json.dumps({"version": 1, "app": "form", "steps": steps}))


def seconds(exe: Path, folder: Path, count: int) -> float:
    rows = [{name: f'00{row}, Größe "{name}"' for name in FIELDS} for row in range(count)]
    data, saved = folder / f"{count}.csv", folder / f"{count}.saved"
    with data.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, FIELDS)
        writer.writeheader()
        writer.writerows(rows)
    with subprocess.Popen(["/usr/bin/python3", FORM, saved, *FIELDS]) as form:
        try:
            deadline, dump = time.monotonic() + 60, [str(exe), "gui", "dump", "--pid", str(form.pid)]
            while subprocess.run(dump, capture_output=True, check=False).returncode:
                if time.monotonic() > deadline:
                    raise SystemExit("the form did not open")
            started = time.perf_counter()
            replay = [str(exe), "gui", "replay", "flow.yaml", "--data", data.name]
            ran = subprocess.run(replay, cwd=folder, capture_output=True, text=True, check=False)
            taken = time.perf_counter() - started
        finally:
            form.terminate()
    if ran.returncode or [json.loads(line) for line in saved.read_text("utf-8").splitlines()] != rows:
        raise SystemExit(f"the form did not get exactly the rows:\n{ran.stderr}")
    return taken


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exe", type=Path, required=True)
    parser.add_argument("--on-desktop", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    exe: Path = arguments.exe.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not arguments.on_desktop:
            again = [sys.executable, __file__, "--exe", str(exe), "--on-desktop"]
            env = {**os.environ, "CREWHAND_HOME": name}
            return subprocess.run([str(exe), "gui", "desktop", "--", *again], env=env, check=False).returncode
        write_flow(folder / "flow.yaml")
        few, many = seconds(exe, folder, 10), seconds(exe, folder, 100)
    ratio = (many / 100) / (few / 10)
    print(f"10 rows of {len(FIELDS)} fields: {few:.1f} s (target: under {MOST_SECONDS:.0f})")
    print(f"100 rows: {many:.1f} s, {ratio:.2f} times as much a row (target: at most {MOST_RATIO})")
    return int(few >= MOST_SECONDS or ratio > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
