#!/usr/bin/env python3
"""Times eight independent coders against one. Each has ten replies that take a second each.

The planner answers at once, so that its replies do not flatter the ratio. Exits 1 above 1.25.
"""

import argparse
import statistics
import time
from pathlib import Path

from endpoint import Reply, Request, dispatch, finish, project, serve

CODERS = 8
REPLIES = 10
TARGET = 1.25


def seconds(exe: Path, coders: int) -> float:
    def answer(request: Request) -> Reply:
        if request.role == "planner":
            return [dispatch(coders) if request.step == 0 else finish()]
        time.sleep(1)
        if request.step == REPLIES - 1:
            return [finish()]
        path = f"{request.subtask}/{request.step}.txt"
        if request.step % 2:
            return [("shell", {"command": f"echo made > {path}"})]
        return [("write", {"path": path, "content": "written\n"})]

    files = {f"src/{n // 20}/{n}.txt": f"{n}\n" * 100 for n in range(200)}
    with serve(answer) as url, project(files) as scratch:
        started = time.perf_counter()
        result = scratch.run(exe, url, "--jobs", str(CODERS))
        elapsed = time.perf_counter() - started
    if len(result["changed_files"]) != coders * (REPLIES - 1):
        raise SystemExit(f"work is missing from the tree: {result}")
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exe", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rounds = [(seconds(args.exe, 1), seconds(args.exe, CODERS)) for _ in range(args.rounds)]
    one, many = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"1 coder   {one:6.2f} s")
    print(f"{CODERS} coders  {many:6.2f} s")
    print(f"ratio     {many / one:6.2f} (target: at most {TARGET})")
    raise SystemExit(many / one > TARGET)


if __name__ == "__main__":
    main()
