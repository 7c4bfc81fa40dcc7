#!/usr/bin/env python3
"""Times a worktree on a dirty repository of 50,000 files against `git worktree add`.

Writers get worktrees only when there are two, so two are made. crewhand's time runs from the
planner's `dispatch` until both coders have sent a request, and includes the snapshot. git's is that
of two `git worktree add` started together. Exits 1 above 1.5.
"""

import argparse
import os
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from endpoint import Project, Reply, Request, dispatch, finish, project, serve

WORKTREES = 2
TARGET = 1.5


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exe", type=Path, required=True)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    files = {f"src/{n // 1000}/{n // 50}/{n}.txt": f"line {n}\n" * 100 for n in range(args.files)}
    rounds = []
    with project(files) as scratch:
        scratch.git("gc", "-q")
        for name in [*list(files)[:20], *(f"untracked-{n}.txt" for n in range(20))]:
            (scratch.dir / name).write_text("uncommitted\n")
        for _ in range(args.rounds):
            # Neither side pays for writing out what the other left in memory.
            os.sync()
            plain = with_git(scratch)
            os.sync()
            rounds.append((plain, *with_crewhand(args.exe, scratch)))
    plain, made, ended = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{WORKTREES} worktrees of {args.files} files")
    print(f"git worktree add        {plain:6.2f} s")
    print(f"crewhand, to make       {made:6.2f} s")
    print(f"to merge and remove     {ended:6.2f} s")
    print(f"ratio, to make          {made / plain:6.2f} (target: at most {TARGET})")
    raise SystemExit(made / plain > TARGET)


if __name__ == "__main__":
    main()
