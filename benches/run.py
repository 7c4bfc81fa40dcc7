#!/usr/bin/env python3
"""Measures crewhand beside its peers against a scripted endpoint, and prints a Markdown table.

It installs the peers when they are first needed. Use a release build on an idle Linux machine.
Each benchmark's module says how it measures. Exits 1 if a figure misses its goal.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import batch
import browser
import checkpoint
import crew
import ignored
import interfaces
import overhead
import parallel
import plan
import replay
import runs
import script_tools
import search
import size
import snapshot
import tokens
import worktree
from figures import HEADING, Figure

BENCHMARKS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    "start": overhead.start,
    "gap": overhead.gap,
    "checkpoint": checkpoint.measure,
    "long-run": overhead.long_run,
    "memory": overhead.footprint,
    "search": search.measure,
    "size": size.measure,
    "scripts": script_tools.measure,
    "parallel": parallel.measure,
    "plan": plan.measure,
    "runs": runs.measure,
    "worktree": worktree.measure,
    "ignored": ignored.measure,
    "batch": batch.measure,
    "interfaces": interfaces.measure,
    "tokens": tokens.measure,
    "crew": crew.measure,
    "snapshot": snapshot.measure,
    "replay": replay.measure,
    "browser": browser.measure,
}


def ticks() -> tuple[int, int]:
    """The cores' time at work so far, and their time waiting for a virtual machine's host."""
    user, nice, system, _, _, hard, soft, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + hard + soft, stolen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exe", type=Path, default=Path("target/release/crewhand"))
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; the default is all")
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}")
    if not given.exe.is_file():
        parser.error(f"{given.exe} is not there. Run `scripts/build-static`, or give --exe")
    print(HEADING, flush=True)
    missed = False
    for name in given.names or BENCHMARKS:
        started, before = time.monotonic(), ticks()
        for figure in BENCHMARKS[name](given.exe.resolve()):
            print(figure, flush=True)
            missed |= figure.misses
        worked, stolen = (now - then for now, then in zip(ticks(), before, strict=True))
        if stolen > worked / 10:
            share = stolen / (worked + stolen)
            print(f"The host withheld {share:.0%} of the time, so {name} is slowed.", file=sys.stderr)
        if not sys.stdout.isatty():
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    sys.exit(missed)


if __name__ == "__main__":
    main()
