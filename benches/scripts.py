#!/usr/bin/env python3
"""Times a run's start, up to its first request, with no scripts, one and twenty.

With `--before`, it also times another build with none, such as one that lacks the script engine.
"""

import argparse
import statistics
import time
from pathlib import Path

from endpoint import Reply, Request, finish, project, serve

SCRIPT = "export default {description: 'Adds.', run: ({a, b}) => a + b};\n"


def milliseconds(exe: Path, scripts: int) -> float:
    arrivals: list[float] = []

    def answer(request: Request) -> Reply:
        arrivals.append(time.perf_counter())
        offered = sum(tool["function"]["name"].startswith("add") for tool in request.body["tools"])
        return [finish() if offered == scripts else ("finish", {"status": "failure", "summary": "Missing."})]

    with serve(answer) as url, project() as scratch:
        folder = Path(scratch.env["CREWHAND_HOME"], "tools")
        for number in range(scripts):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"add{number}.js").write_text(SCRIPT)
        started = time.perf_counter()
        scratch.run(exe, url, "--agent", "coder")
    return 1000 * (arrivals[0] - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exe", type=Path, required=True)
    parser.add_argument("--before", type=Path)
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    cases = {"no scripts": (args.exe, 0), "1 script": (args.exe, 1), "20 scripts": (args.exe, 20)}
    if args.before:
        cases["other build"] = (args.before, 0)
    rounds = [[milliseconds(*case) for case in cases.values()] for _ in range(args.rounds)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(cases, medians, strict=True):
        print(f"{name:12} {median:7.1f} ms  {median / medians[0]:5.2f}")


if __name__ == "__main__":
    main()
