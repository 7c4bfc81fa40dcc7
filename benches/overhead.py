"""What crewhand itself costs: its start, the gap between steps and its memory.

Times are set beside a bare Python loop that talks to the same endpoint and runs the same shell.
"""

import argparse
import http.client
import json
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

from endpoint import Project, Reply, Request, finish, project, serve

STEPS = 50
STARTS = 15


def command(step: int) -> str:
    return f"echo {step} > step.txt"


def arrivals(client: Callable[[str], object], steps: int) -> list[float]:
    """Milliseconds from the client's start to each of its requests."""
    times: list[float] = []

    def answer(request: Request) -> Reply:
        times.append(time.perf_counter())
        return [("shell", {"command": command(len(times))}) if len(times) <= steps else finish()]

    with serve(answer) as url:
        started = time.perf_counter()
        client(url)
    return [(moment - started) * 1000 for moment in times]


def gap(client: Callable[[str], object]) -> float:
    return statistics.median(after - before for before, after in pairwise(arrivals(client, STEPS)))


def bare_loop(scratch: Project, url: str) -> None:
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.connect()
    connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    messages = [{"role": "user", "content": "Do the task"}]
    for step in range(STEPS + 1):
        connection.request("POST", "/v1/chat/completions", json.dumps({"messages": messages}).encode())
        reply = connection.getresponse().read().decode()
        output = subprocess.check_output(
            ["bash", "-c", command(step)], cwd=scratch.dir, env=scratch.env, text=True
        )
        messages += [{"role": "assistant", "content": reply[:200]}, {"role": "tool", "content": output}]


def megabytes(exe: Path) -> float:
    """The proportional set size of every process that runs `exe`: crewhand, its keeper and its minders."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "exe").readlink() == exe:
                lines = (process / "smaps_rollup").read_text().splitlines()
                total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        except OSError:
            continue
    return total / 1024


def memory(exe: Path, scratch: Project, commands: list[str]) -> float:
    """The most memory seen at any request."""
    seen: list[float] = []

    def answer(request: Request) -> Reply:
        seen.append(megabytes(exe))
        return [("shell", {"command": commands[request.step]}) if request.step < len(commands) else finish()]

    with serve(answer) as url:
        scratch.run(exe, url, "--agent", "coder")
    return max(seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exe", type=Path, default=Path("target/release/crewhand"))
    exe: Path = parser.parse_args().exe.resolve()
    with project() as scratch:

        def crewhand(mode: str) -> Callable[[str], object]:
            line = [str(exe), "run", "Do the task", "--agent", "coder", "--permissions", mode, "--model", "m"]
            return lambda url: subprocess.run(
                [*line, "--base-url", url], cwd=scratch.dir, env=scratch.env, capture_output=True, check=True
            )

        start = statistics.median(arrivals(crewhand("auto"), 0)[0] for _ in range(STARTS))
        print(f"executable: {exe.stat().st_size / 2**20:.1f} MB")
        print(f"start to first request: {start:.1f} ms")
        bare = gap(lambda url: bare_loop(scratch, url))
        for mode in ("auto", "full"):
            own = gap(crewhand(mode))
            print(f"gap in {mode}: {own:.1f} ms, {own / bare:.2f} times the bare loop's {bare:.1f} ms")
        print(f"memory over {STEPS} steps: {memory(exe, scratch, [command(n) for n in range(STEPS)]):.1f} MB")
        print(f"memory after 500 MB of output: {memory(exe, scratch, ['yes | head -c 500M']):.1f} MB")


if __name__ == "__main__":
    main()
