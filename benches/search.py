"""The start and `search` in a repository of 50,000 files, beside an empty one and ripgrep.

A search is timed from the reply that asks for it to the next request. ripgrep's time is that of its process.
Each time is the median of nine.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from endpoint import Call, large_project, project
from figures import Figure, time_ratio
from overhead import first_requests, trace
from peers import crewhand, installed

# Each is in one file.
NUMBERS = range(41_000, 50_000, 1000)
# As many as the usual template for a language has.
RULES = "".join(f"*.made{n}\nbuild{n}/\n/docs{n}/_build\n" for n in range(40))


def search(number: int) -> Call:
    return ("search", {"pattern": f"line {number}"})


def measure(exe: Path) -> Iterator[Figure]:
    agent, ripgrep = crewhand(exe), str(installed("rg"))
    with large_project() as large, project() as empty:
        (large.dir / ".gitignore").write_text(RULES)
        in_large, in_empty = first_requests((agent, large), (agent, empty))
        seen = trace(agent, large, [search(n) for n in NUMBERS])
        first_steps = [trace(agent, large, [search(n)]).waits[1] for n in NUMBERS]
        theirs = []
        for n, found in zip(NUMBERS, seen.last_messages[1:], strict=True):
            if f"{n}.txt" not in found:
                raise SystemExit(f"search did not find {n}.txt: {found}")
            started = time.perf_counter()
            large.call([ripgrep, "--line-number", f"line {n}", "."])
            theirs.append(time.perf_counter() - started)
    yield time_ratio("first request among 50,000 files, over that among one", in_large, in_empty, at_most=3)
    yield time_ratio("search of 50,000 files, over ripgrep's", median(seen.waits[1:]), median(theirs), 1.2)
    yield time_ratio("the same, as a run's first step", median(first_steps), median(theirs), 1.2)
