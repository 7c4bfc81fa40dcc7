"""Measures what one subtask costs the harness, in a plan of 10 and in one of 1,000.

Each coder writes one file in its worktree, passes its own check and is merged. The model answers at once.
CPU is that of crewhand and all that it starts, less that of a run with no subtask. The comparison is the
least that git needs for the same: a worktree, a commit, a merge and the worktree's removal.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import cpu
from endpoint import Call, Reply, Request, finish, numbered_files, project, serve
from figures import Figure, time_ratio

SMALL = 10
# One small plan's cost varies by a quarter from run to run, so the median of these is taken.
SMALL_ROUNDS = 9
LARGE = 1_000
FILES = 200


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float


def cost_of(work: Callable[[], object]) -> Cost:
    cpu_before = cpu.seconds()
    started = time.perf_counter()
    work()
    return Cost(time.perf_counter() - started, cpu.seconds() - cpu_before)


def plan(subtasks: int) -> Call:
    entries = [
        {"id": f"c{n}", "role": "coder", "brief": f"Build part {n}.", "check": f"test -e parts/c{n}.txt"}
        for n in range(subtasks)
    ]
    return ("dispatch", {"subtasks": entries})


def run_cost(exe: Path, subtasks: int) -> Cost:
    def answer(request: Request) -> Reply:
        if request.step > 0 or subtasks == 0:
            return [finish()]
        if request.role == "planner":
            return [plan(subtasks)]
        return [("write", {"path": f"parts/{request.subtask}.txt", "content": f"{request.subtask}\n"})]

    with serve(answer) as url, project(numbered_files(FILES)) as scratch:
        cost = cost_of(lambda: scratch.run(exe, url, "--jobs", "4"))
        if len(list(scratch.dir.glob("parts/*"))) != subtasks:
            raise SystemExit("work is missing from the tree")
    return cost


def subtask_cost(exe: Path, subtasks: int) -> Cost:
    empty = run_cost(exe, 0)
    whole = run_cost(exe, subtasks)
    return Cost((whole.seconds - empty.seconds) / subtasks, (whole.cpu - empty.cpu) / subtasks)


def plain_git_cpu() -> float:
    with project(numbered_files(FILES)) as scratch:
        tree = scratch.dir.with_name("worktree")

        def merge_all() -> None:
            for n in range(SMALL):
                scratch.git("worktree", "add", "-q", "-b", f"c{n}", str(tree))
                (tree / f"c{n}.txt").write_text(f"c{n}\n")
                scratch.git("-C", str(tree), "add", "-A")
                scratch.git("-C", str(tree), "commit", "-q", "-m", f"Part {n}")
                scratch.git("merge", "-q", f"c{n}")
                scratch.git("worktree", "remove", str(tree))

        return cost_of(merge_all).cpu / SMALL


def measure(exe: Path) -> Iterator[Figure]:
    rounds = [subtask_cost(exe, SMALL) for _ in range(SMALL_ROUNDS)]
    small = Cost(median(cost.seconds for cost in rounds), median(cost.cpu for cost in rounds))
    large = subtask_cost(exe, LARGE)
    yield time_ratio("a subtask's CPU among 1,000, over that among 10", large.cpu, small.cpu, at_most=1.25)
    yield time_ratio(
        "a subtask's time among 1,000, over that among 10", large.seconds, small.seconds, at_most=1.25
    )
    yield time_ratio("a subtask's CPU among 10, over plain git's", small.cpu, plain_git_cpu())
