"""Times eight independent coders against one. Each has ten replies that take a second each.

The planner answers at once, so that its replies do not flatter the ratio.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from endpoint import Reply, Request, dispatch, finish, numbered_files, project, serve
from figures import Figure, time_ratio

CODERS = 8
REPLIES = 10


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

    with serve(answer) as url, project(numbered_files(200)) as scratch:
        started = time.perf_counter()
        result = scratch.run(exe, url, "--jobs", str(CODERS))
        elapsed = time.perf_counter() - started
    if len(result["changed_files"]) != coders * (REPLIES - 1):
        raise SystemExit(f"work is missing from the tree: {result}")
    return elapsed


def measure(exe: Path) -> Iterator[Figure]:
    yield time_ratio("eight coders' time, over one's", seconds(exe, CODERS), seconds(exe, 1), at_most=1.25)
