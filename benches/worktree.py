"""Times a worktree on a dirty repository of 50,000 files against `git worktree add`.

Writers get worktrees only when there are two, so two are made. crewhand's time runs from the
planner's `dispatch` until both coders have sent a request, and includes the snapshot. git's is that
of two `git worktree add` started together.
"""

import os
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from endpoint import Project, Reply, Request, dispatch, finish, large_project, serve
from figures import Figure, time_ratio

WORKTREES = 2
ROUNDS = 3


def with_crewhand(exe: Path, scratch: Project) -> tuple[float, float]:
    """The seconds to make the worktrees, and those to merge and remove them."""
    moments: dict[str, float] = {}
    started = threading.Barrier(WORKTREES, lambda: moments.update(made=time.perf_counter()), timeout=600)

    def answer(request: Request) -> Reply:
        if request.role == "planner":
            moments["ended" if request.step else "asked"] = time.perf_counter()
            return [finish() if request.step else dispatch(WORKTREES)]
        if request.step:
            return [finish()]
        started.wait()
        return [("shell", {"command": f"echo more >> {request.subtask}.txt"})]

    with serve(answer) as url:
        result = scratch.run(exe, url)
    if len(result["changed_files"]) != WORKTREES:
        raise SystemExit(f"work is missing from the tree: {result}")
    return moments["made"] - moments["asked"], moments["ended"] - moments["made"]


def with_git(scratch: Project) -> float:
    def add(n: int) -> None:
        # Two that register at the very same moment can collide.
        time.sleep(n * 0.02)
        scratch.git("worktree", "add", "-q", "--detach", f"../plain-{n}")

    started = time.perf_counter()
    with ThreadPoolExecutor(WORKTREES) as pool:
        list(pool.map(add, range(WORKTREES)))
    elapsed = time.perf_counter() - started
    for n in range(WORKTREES):
        scratch.git("worktree", "remove", f"../plain-{n}")
    return elapsed


def measure(exe: Path) -> Iterator[Figure]:
    rounds = []
    with large_project() as scratch:
        for _ in range(ROUNDS):
            # Neither side pays for writing out what the other left in memory.
            os.sync()
            plain = with_git(scratch)
            os.sync()
            rounds.append((plain, *with_crewhand(exe, scratch)))
    plain, made, ended = (statistics.median(times) for times in zip(*rounds, strict=True))
    yield time_ratio("two worktrees of 50,000 files, over `git worktree add`", made, plain, at_most=1.5)
    yield Figure("seconds to merge and remove them", ended)
