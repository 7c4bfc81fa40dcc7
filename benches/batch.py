"""Measures batches: 32 writers side by side, 1,000 readers at once, and the cost of a task among 10,000.

Memory is the peak PSS of crewhand and all its descendants.
"""

import json
import resource
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cpu
import memory
from endpoint import Reply, Request, finish, numbered_files, project, scripted_model, serve
from figures import Figure, time_ratio

SHELL_STEPS = 5


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    megabytes: float
    patches: int


def batch(exe: Path, answer: Callable[[Request], Reply], tasks: int, jobs: int, mode: str) -> Measured:
    with serve(answer) as url, project(numbered_files(200)) as scratch:
        file, out = scratch.dir.with_name("tasks.jsonl"), scratch.dir.with_name("out")
        lines = [json.dumps({"id": f"t{n}", "task": f"Do part {n}.", "agent": "coder"}) for n in range(tasks)]
        file.write_text("\n".join(lines))
        usual_limit = ["sh", "-c", 'ulimit -Sn 1024; exec "$@"', "sh"]
        flags = ["--out", str(out), "--jobs", str(jobs), "--permissions", mode]
        command = [*usual_limit, str(exe.resolve()), "batch", str(file), *flags]
        cpu_before = cpu.seconds()
        started = time.perf_counter()
        with memory.sampled(every=0.2) as samples:
            scratch.call(command, scripted_model(url))
        seconds = time.perf_counter() - started
        if len((out / "results.jsonl").read_text().splitlines()) != tasks:
            raise SystemExit("the batch left out some results")
        return Measured(seconds, cpu.seconds() - cpu_before, max(samples), len(list(out.glob("*.patch"))))


def writers(exe: Path) -> Iterator[Figure]:
    def answer(request: Request) -> Reply:
        time.sleep(1)
        if request.step == SHELL_STEPS:
            return [finish()]
        return [("shell", {"command": f"echo made > {request.step}.txt"})]

    ran = batch(exe, answer, tasks=32, jobs=32, mode="auto")
    if ran.patches != 32:
        raise SystemExit(f"only {ran.patches} of 32 tasks gave a patch")
    yield time_ratio("batch of 32 writers: time, over the ideal", ran.seconds, SHELL_STEPS + 1, at_most=1.25)
    yield Figure("batch of 32 writers: peak MB", ran.megabytes, at_most=80)


def read_then_finish(request: Request) -> Reply:
    return [("read", {"path": "src/0/0/0.txt"}) if request.step == 0 else finish()]


def readers(exe: Path) -> Iterator[Figure]:
    # No task is answered until all are waiting, so they are truly at work at once.
    everyone = threading.Barrier(1000, timeout=120)

    def answer(request: Request) -> Reply:
        everyone.wait()
        time.sleep(0.5)
        return read_then_finish(request)

    yield Figure(
        "batch of 1,000 readers at once: peak MB",
        batch(exe, answer, 1000, 1000, "read-only").megabytes,
        at_most=200,
    )


def scale(exe: Path) -> Iterator[Figure]:
    few, many = (batch(exe, read_then_finish, tasks, 32, "read-only") for tasks in (1000, 10_000))
    name = "a task among 10,000, over one among 1,000"
    yield time_ratio(f"{name}: CPU", many.cpu_seconds / 10_000, few.cpu_seconds / 1000, at_most=1.2)
    yield time_ratio(f"{name}: time", many.seconds / 10_000, few.seconds / 1000, at_most=1.2)


def measure(exe: Path) -> Iterator[Figure]:
    # The endpoint holds a connection for each task.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    for part in (writers, readers, scale):
        yield from part(exe)
