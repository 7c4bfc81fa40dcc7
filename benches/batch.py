#!/usr/bin/env python3
"""Measures batches: 32 writers side by side, 1,000 readers at once, and the cost of a task among 10,000.

Memory is the peak PSS of crewhand and all its descendants. Exits 1 if a figure misses its target.
"""

import argparse
import json
import resource
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from endpoint import Reply, Request, finish, project, serve

FILES = {f"src/{n // 20}/{n}.txt": f"{n}\n" * 100 for n in range(200)}
SHELL_STEPS = 5


@dataclass(frozen=True)
class Measured:
    seconds: float
    # Of crewhand and its descendants, without the endpoint's.
    cpu_seconds: float
    megabytes: float
    patches: int


def megabytes(pid: int) -> float:
    total = 0.0
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                total += sum(megabytes(int(child)) for child in (thread / "children").read_text().split())
    return total


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def batch(exe: Path, answer: Callable[[Request], Reply], tasks: int, jobs: int, mode: str) -> Measured:
    with serve(answer) as url, project(FILES) as scratch:
        file, out, log = (scratch.dir.parent / name for name in ("tasks.jsonl", "out", "log"))
        lines = [json.dumps({"id": f"t{n}", "task": f"Do part {n}.", "agent": "coder"}) for n in range(tasks)]
        file.write_text("\n".join(lines))
        usual_limit = ["sh", "-c", 'ulimit -Sn 1024; exec "$@"', "sh"]
        flags = ["--out", str(out), "--jobs", str(jobs), "--permissions", mode]
        command = [*usual_limit, str(exe.resolve()), "batch", str(file), *flags]
        env = scratch.env | {"OPENAI_BASE_URL": url, "CREWHAND_MODEL": "scripted"}
        peak, ended = [0.0], threading.Event()

        def watch(pid: int) -> None:
            while not ended.wait(0.2):
                peak[0] = max(peak[0], megabytes(pid))

        cpu, started = cpu_of_children(), time.perf_counter()
        with log.open("w") as lines_out:
            process = subprocess.Popen(command, cwd=scratch.dir, env=env, stdout=lines_out, stderr=lines_out)
            threading.Thread(target=watch, args=[process.pid], daemon=True).start()
            code = process.wait()
        seconds = time.perf_counter() - started
        ended.set()
        if code != 0 or len((out / "results.jsonl").read_text().splitlines()) != tasks:
            raise SystemExit(f"crewhand exited {code}:\n{log.read_text()[-2000:]}")
        return Measured(seconds, cpu_of_children() - cpu, peak[0], len(list(out.glob("*.patch"))))


def report(name: str, value: float, target: float) -> bool:
    print(f"{name:44} {value:7.2f} (target: at most {target})")
    return value <= target


def writers(exe: Path) -> bool:
    def answer(request: Request) -> Reply:
        time.sleep(1)
        if request.step == SHELL_STEPS:
            return [finish()]
        return [("shell", {"command": f"echo made > {request.step}.txt"})]

    ran = batch(exe, answer, tasks=32, jobs=32, mode="auto")
    if ran.patches != 32:
        raise SystemExit(f"only {ran.patches} of 32 tasks gave a patch")
    quick = report("32 writers: time over the ideal 6 s", ran.seconds / (SHELL_STEPS + 1), 1.25)
    return report("32 writers: MB", ran.megabytes, 80) and quick


def read_then_finish(request: Request) -> Reply:
    return [("read", {"path": "src/0/0.txt"}) if request.step == 0 else finish()]


def readers(exe: Path) -> bool:
    # No task is answered until all are waiting, so they are truly at work at once.
    everyone = threading.Barrier(1000, timeout=120)

    def answer(request: Request) -> Reply:
        everyone.wait()
        time.sleep(0.5)
        return read_then_finish(request)

    return report("1,000 readers at once: MB", batch(exe, answer, 1000, 1000, "read-only").megabytes, 500)


def scale(exe: Path) -> bool:
    few, many = (batch(exe, read_then_finish, tasks, 32, "read-only") for tasks in (1000, 10_000))
    print(f"{'a task among 1,000 and 10,000: CPU ms':44} {few.cpu_seconds:7.2f} {many.cpu_seconds / 10:.2f}")
    even = report("a task among 10,000 over 1,000: CPU", many.cpu_seconds / 10 / few.cpu_seconds, 1.2)
    return report("a task among 10,000 over 1,000: time", many.seconds / 10 / few.seconds, 1.2) and even


def main() -> None:
    parts = {"writers": writers, "readers": readers, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exe", type=Path, required=True)
    parser.add_argument("--only", choices=parts)
    args = parser.parse_args()
    # The endpoint holds a connection for each task.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    met = [part(args.exe) for name, part in parts.items() if args.only in (None, name)]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
