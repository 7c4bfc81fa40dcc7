#!/usr/bin/env python3
"""Stands in for `cc` as rustc's linker, and puts the functions that a usual run calls next to each other.

Linux maps an executable 64 kB or more at a time. A run calls about a tenth of the functions, but in the
compiler's order those lie in most of the pieces, each of which costs memory and a page fault. So this links
once, notes what some scripted runs call, and links again in that order.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import calls
import training


def main() -> None:
    link = ["cc", *sys.argv[1:]]
    with tempfile.TemporaryDirectory(prefix="crewhand-link-") as folder:
        first = Path(folder, "crewhand")
        with_symbols = [word for word in link if word != "-Wl,--strip-all"]
        subprocess.run([*with_symbols, "-o", first], check=True)
        called = Path(folder, "called")
        training.run_all(calls.tracing(first, called))
        order = Path(folder, "order")
        order.write_text("\n".join(dict.fromkeys(called.read_text().split())))
        subprocess.run([*link, f"-Wl,--symbol-ordering-file={order},--no-warn-symbol-ordering"], check=True)


if __name__ == "__main__":
    main()
