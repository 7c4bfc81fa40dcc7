"""What an agent itself costs, beside its peers: its start, the gap between steps, its memory and its size.

A gap runs from a reply to the arrival of the next request, with one shell command in it. Times are medians.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import memory
from endpoint import Call, Project, Reply, Request, project, serve
from figures import Figure, time_ratio
from peers import Agent, bare_loop, codex, crewhand, pi

STEPS = 50
STARTS = 9
LONG_ROUNDS = 7
LONG_RUN = 500


@dataclass
class Trace:
    """What the endpoint saw of one run. `waits` has the seconds to the first request, and then each gap."""

    waits: list[float] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    last_messages: list[str] = field(default_factory=list)


def trace(agent: Agent, scratch: Project, calls: Sequence[Call] = ()) -> Trace:
    seen, since = Trace(), 0.0

    def answer(request: Request) -> Reply:
        nonlocal since
        step = len(seen.waits)
        seen.waits.append(request.arrived - since)
        seen.sizes.append(request.size)
        seen.last_messages.append(str(request.messages[-1].get("content")))
        since = time.perf_counter()
        return [calls[step]] if step < len(calls) else agent.end

    with serve(answer) as url:
        since = time.perf_counter()
        agent.run(scratch, url)
    return seen


def shell_steps(agent: Agent, steps: int, before: str = "") -> Trace:
    with project() as scratch:
        # A window that no run here fills, so that no history is shortened.
        scratch.configure({"models": {"default": {"context_window": 1_000_000}}})
        seen = trace(agent, scratch, [agent.shell(f"{before}echo {n} >> steps.txt") for n in range(steps)])
        done = scratch.dir / "steps.txt"
        if not done.exists() or len(done.read_text().split()) != steps or len(seen.waits) != steps + 1:
            raise SystemExit(f"not every command ran once: {seen.last_messages[-1]}")
    return seen


def first_requests(*cases: tuple[Agent, Project]) -> list[float]:
    """The cases take turns, after one start each that is not counted."""
    rounds = [[trace(*case).waits[0] for case in cases] for _ in range(STARTS + 1)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def start(exe: Path) -> Iterator[Figure]:
    with project() as scratch:
        agents = [crewhand(exe), codex(), codex(native=True), pi()]
        ours, of_codex, of_native, of_pi = first_requests(*((agent, scratch) for agent in agents))
    yield time_ratio("start to first request, over Codex's", ours, of_codex, at_most=0.05)
    yield time_ratio("the same, over Codex's without its Node launcher", ours, of_native)
    yield time_ratio("the same, over pi's", ours, of_pi)
    with project() as scratch:
        # Then crewhand does not first ask the server for it, as it never does a known provider.
        scratch.configure({"models": {"default": {"context_window": 1_000_000}}})
        ours, of_codex = first_requests((crewhand(exe), scratch), (codex(), scratch))
    yield time_ratio("the same with the model's window known, over Codex's", ours, of_codex)


def gap(exe: Path) -> Iterator[Figure]:
    agents = [crewhand(exe), bare_loop(), pi(), codex()]
    rounds = [[median(shell_steps(agent, STEPS).waits[1:]) for agent in agents] for _ in range(3)]
    ours, bare, of_pi, of_codex = map(median, zip(*rounds, strict=True))
    yield time_ratio("gap between steps, over that of a bare loop which syncs its log", ours, bare, at_most=2)
    yield time_ratio("the same, over pi's", ours, of_pi, at_most=0.5)
    yield time_ratio("the same, over Codex's", ours, of_codex)


def long_run(exe: Path) -> Iterator[Figure]:
    """If only the request's size counts, a young run whose task makes it as large has the same gap."""
    rounds = []
    for _ in range(LONG_ROUNDS):
        old = shell_steps(crewhand(exe, "--max-steps", str(2 * LONG_RUN)), LONG_RUN + STEPS // 2)
        words = (old.sizes[LONG_RUN] - old.sizes[STEPS // 2]) // 5
        with project({"task.txt": "word " * words}) as padding:
            young = shell_steps(crewhand(exe, "--file", str(padding.dir / "task.txt")), STEPS)
        rounds.append([median(old.waits[-STEPS:]), median(old.waits[1 : STEPS + 1]), median(young.waits[1:])])
    late, early, padded = map(median, zip(*rounds, strict=True))
    sizes = f"{old.sizes[LONG_RUN] // 1000} kB and {young.sizes[STEPS // 2] // 1000} kB"
    yield time_ratio(f"gap at step 500, over step 25 with a request as large ({sizes})", late, padded, 1.25)
    yield time_ratio("the same, over step 25 of its own run", late, early)


def peak(agent: Agent, steps: int, before: str = "") -> float:
    with memory.sampled(every=0.005) as samples:
        shell_steps(agent, steps, before)
    return max(samples)


def footprint(exe: Path) -> Iterator[Figure]:
    ours, of_codex, of_pi = (peak(agent, STEPS) for agent in [crewhand(exe), codex(), pi()])
    yield Figure("peak MB over 50 steps, helper processes included", ours, at_most=25)
    for name, theirs in [("Codex", of_codex), ("pi", of_pi)]:
        yield Figure(f"the same, over {name}'s", ours / theirs, f"{ours:.1f} MB / {theirs:.1f} MB")
    flooded = peak(crewhand(exe), 1, before="yes | head -c 500000000 && ")
    yield Figure("MB more for a command that prints 500 MB", flooded - ours, f"{flooded:.1f} MB in all", 10)
