"""Finds what grows faster than its job: each feature, through each front end, at two sizes.

A figure is the CPU time of the large job over that of the usual one, with git and other commands included.
So 10 means that the cost follows the job, and 1 that it does not depend on it. The last figures set a small
change to Django's source package against the same change to a project of one file.
"""

import itertools
import json
import math
import shutil
import subprocess
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cpu
from clients import FRONT_ENDS, Crewhand, Page, editor_of, mcp_client_of
from endpoint import TASK, Reply, Request, finish, project, scripted_model, serve
from figures import Figure, time_ratio
from peers import installed

# The CPU seconds of each thing that a scenario timed.
Times = dict[str, float]
Scenario = Callable[[Path, int], Times]
Model = Callable[[Request], Reply]

# Ten times the cost, and a quarter more for noise.
LINEAR = 12.5

LOG_FORMS = [[], ["--json"], ["--search", "needle"], ["--diff"], ["--html"], ["--atif"]]
PAGE_LISTS = {
    "the page's list": "runs?limit=101",
    "the page's search": "runs?limit=101&text=needle",
    "the page's folders": "folders",
}


@contextmanager
def timed(times: Times, name: str) -> Iterator[None]:
    """What is timed several times keeps its least."""
    before = cpu.seconds()
    yield
    times[name] = min(cpu.seconds() - before, times.get(name, math.inf))


@contextmanager
def installation(exe: Path, model: Model) -> Iterator[Crewhand]:
    with serve(model) as url, project() as scratch:
        yield Crewhand(exe, scratch, url)


def shell(command: str) -> Reply:
    return [("shell", {"command": command})]


def in_turn(replies: list[Reply]) -> Model:
    """The top agent gets these over and over. A subtask finishes at once."""
    script = itertools.cycle(replies)
    return lambda request: [finish()] if request.subtask else next(script)


def converse(crewhand: Crewhand, role: str, turns: int = 1) -> Times:
    times: Times = {}
    for name, front_end in FRONT_ENDS.items():
        crewhand.project.git("clean", "-qf")
        with timed(times, name), front_end(crewhand, role) as say:
            for _ in range(turns):
                say(TASK)
    return times


def look_back(crewhand: Crewhand, run: str) -> Times:
    """Reads a run that has ended, in each way that there is."""
    times: Times = {}
    for form in LOG_FORMS:
        with timed(times, " ".join(["show", *form[:1]])):
            crewhand.call("show", run, *form)
    with crewhand.server("serve", "--port", "0") as process:
        page = Page(process)
        with timed(times, "opening it on the page"):
            page.request(f"runs/{run}/events")
        with timed(times, "searching its output on the page"):
            page.request(f"runs/{run}/output?text=needle")
    with crewhand.server("acp") as process:
        editor = editor_of(process)
        with timed(times, "loading it over ACP"):
            editor.request("session/load", sessionId=run, cwd=str(crewhand.project.dir), mcpServers=[])
    return times


def take_back(crewhand: Crewhand, run: str) -> Times:
    times: Times = {}
    for command in (["undo"], ["undo", "--redo"]):
        with timed(times, " ".join(command)):
            if "Nothing" in (report := crewhand.call(*command, run)):
                raise SystemExit(report)
    return times


def long_run(exe: Path, steps: int) -> Times:
    """Each step writes a new file, and prints 300 bytes."""
    replies = [shell(f"seq {step} {step + 80} | tee $(mktemp -p .)") for step in range(steps)]
    with installation(exe, in_turn([*replies, [finish()]])) as crewhand:
        times = converse(crewhand, "coder")
        crewhand.project.git("clean", "-qf")
        with serve(lambda spans: "") as collector, timed(times, "command line, with traces"):
            otlp = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}
            line = crewhand.line("run", TASK, "--agent", "coder")
            crewhand.project.call(line, scripted_model(crewhand.url) | otlp)
        run = crewhand.runs[-1].name
        return times | look_back(crewhand, run) | take_back(crewhand, run)


def wide_run(exe: Path, subtasks: int) -> Times:
    """The subtasks only read, so that no worktree's cost hides the front end's."""
    plan = [{"id": f"r{n}", "role": "reader", "brief": f"Look at part {n}. " * 20} for n in range(subtasks)]
    with installation(exe, in_turn([[("dispatch", {"subtasks": plan})], [finish()]])) as crewhand:
        roles = Path(crewhand.project.env["CREWHAND_HOME"], "agents")
        roles.mkdir(parents=True)
        (roles / "reader.md").write_text("---\ndescription: Reads.\ntools: [read]\n---\nRead.\n")
        return converse(crewhand, "planner") | look_back(crewhand, crewhand.runs[0].name)


def large_output(exe: Path, megabytes: int) -> Times:
    """One command prints it, and another writes a file of a fifteenth of that."""
    lines = megabytes * 25_000
    command = f"yes 'a line of forty bytes, as a build prints' | head -n {lines}"
    replies = [shell(command), shell(f"seq {lines // 2} > $(mktemp -p .)"), [finish()]]
    with installation(exe, in_turn(replies)) as crewhand:
        return converse(crewhand, "coder") | look_back(crewhand, crewhand.runs[0].name)


def conversation(exe: Path, turns: int) -> Times:
    with installation(exe, in_turn([shell("seq 80 | tee $(mktemp -p .)"), [finish()]])) as crewhand:
        return converse(crewhand, "coder", turns)


def list_runs(crewhand: Crewhand, times: Times) -> None:
    with timed(times, "runs"):
        crewhand.call("runs")
    # A server keeps what it has read, so each of these gets a new one.
    for name, path in PAGE_LISTS.items():
        with crewhand.server("serve", "--port", "0") as process:
            page = Page(process)
            for label in (name, f"{name}, again"):
                with timed(times, label):
                    page.request(path)
    with crewhand.server("acp") as process:
        editor = editor_of(process)
        with timed(times, "the list over ACP"):
            editor.request("session/list", cwd=str(crewhand.project.dir))


def lists(exe: Path, runs: int, steps: int) -> Times:
    """The runs are copies of one. Each time is the least of three."""
    times: Times = {}
    replies = [shell(f"seq {step} 200 | tee {step}.txt") for step in range(steps)]
    with installation(exe, in_turn([*replies, [finish()]])) as crewhand:
        crewhand.call("run", TASK, "--agent", "coder")
        (first,) = crewhand.runs
        for number in range(runs - 1):
            copy = first.with_name(f"{first.name}{number}")
            copy.mkdir()
            (copy / "journal.jsonl").hardlink_to(first / "journal.jsonl")
        for _ in range(3):
            list_runs(crewhand, times)
    return times


def mcp_calls(exe: Path, calls: int) -> Times:
    times: Times = {}
    with installation(exe, in_turn([])) as crewhand, crewhand.server("mcp", "serve") as process:
        client = mcp_client_of(process)
        with timed(times, "MCP"):
            for _ in range(calls):
                result = client.request("tools/call", name="repo_exec_cmd", arguments={"command": "seq 200"})
                if result["isError"]:
                    raise SystemExit(f"a call failed: {result}")
    return times


def write_a_file(request: Request) -> Reply:
    return [finish()] if request.step else shell("date +%N > $(mktemp -p .)")


def run_batch(crewhand: Crewhand, tasks: list[dict[str, Any]], name: str, *flags: str) -> None:
    file = crewhand.project.dir.with_name(f"{name}.jsonl")
    file.write_text("".join(json.dumps({"agent": "coder", "task": TASK} | task) + "\n" for task in tasks))
    crewhand.call("batch", str(file), "--out", str(file.with_suffix("")), *flags)


@contextmanager
def queue(crewhand: Crewhand) -> Iterator[str]:
    """Yields the address of a NATS server that has one worker."""
    store = crewhand.project.dir.with_name("nats")
    line = [str(installed("nats-server")), "-js", "-a", "127.0.0.1", "-p", "-1", "-sd", str(store)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            listening = next(line for line in server.stderr if "Listening for client connections" in line)
            address = f"nats://{listening.split()[-1]}"
            with crewhand.server("worker", "--queue", address):
                yield address
        finally:
            server.terminate()


def batches(exe: Path, count: int) -> Times:
    """Each task writes a file. The queue's time includes the worker's and the server's."""
    times: Times = {}
    tasks: list[dict[str, Any]] = [{"id": f"t{n}"} for n in range(count)]
    chain = [task | {"after": [f"t{n - 1}"] if n else []} for n, task in enumerate(tasks)]
    with installation(exe, write_a_file) as crewhand:
        with timed(times, "queue"), queue(crewhand) as address:
            run_batch(crewhand, tasks, "queued", "--queue", address)
        for name, folder, these, flags in [
            ("batch", "plain", tasks, []),
            ("batch, each after the last", "chain", chain, []),
            ("--branches of those", "chain", chain, ["--branches", "b/"]),
            ("--apply", "plain", tasks, ["--apply"]),
            ("the chain again, on the changed tree", "chain", chain, []),
        ]:
            with timed(times, name):
                run_batch(crewhand, these, folder, *flags)
    return times


def small_change(exe: Path, package: Path | None) -> Times:
    """A search, an edit and a command, in that source package or else in a project of one file."""
    numbers = itertools.count()

    def model(request: Request) -> Reply:
        write = ("write", {"path": f"new_{next(numbers)}.py", "content": "x = 1\n"})
        replies: list[Reply] = [
            [("search", {"pattern": "def get_queryset"})],
            [write],
            shell("ls"),
            [finish()],
        ]
        return replies[request.step]

    with installation(exe, model) as crewhand:
        scratch = crewhand.project
        if package:
            with tarfile.open(package) as archive:
                archive.extractall(scratch.dir.parent, filter="data")
            shutil.rmtree(scratch.dir)
            scratch.dir.with_name(package.name.removesuffix(".tar.gz")).rename(scratch.dir)
            scratch.start({})
            scratch.git("gc", "-q")
        times: Times = {}
        with timed(times, "the first run"):
            crewhand.call("run", TASK, "--agent", "coder")
        times |= converse(crewhand, "coder")
        run = crewhand.runs[-1].name
        with timed(times, "show --diff"):
            crewhand.call("show", run, "--diff")
        times |= take_back(crewhand, run)
        tasks = [{"id": f"t{n}"} for n in range(4)]
        with timed(times, "a batch of 4, with --apply"):
            run_batch(crewhand, tasks, "plain", "--jobs", "1", "--apply")
        with timed(times, "a queue of 4"), queue(crewhand) as address:
            run_batch(crewhand, tasks, "queued", "--jobs", "1", "--queue", address)
    return times


# What is counted, the usual number of it, and the most that ten times as many may cost.
SCENARIOS: list[tuple[str, int, float, Scenario]] = [
    ("steps", 30, LINEAR, long_run),
    ("subtasks", 20, LINEAR, wide_run),
    ("MB of output", 2, LINEAR, large_output),
    ("turns", 5, LINEAR, conversation),
    ("runs", 200, LINEAR, lambda exe, runs: lists(exe, runs, steps=10)),
    ("steps in each of 2,000 runs", 10, 1.5, lambda exe, steps: lists(exe, 2_000, steps)),
    ("calls", 50, LINEAR, mcp_calls),
    ("tasks", 8, LINEAR, batches),
]


def measure(exe: Path) -> Iterator[Figure]:
    # Only what starts after this is counted.
    cpu.seconds()
    for unit, size, goal, scenario in SCENARIOS:
        usual = scenario(exe, size)
        for name, seconds in scenario(exe, 10 * size).items():
            yield time_ratio(f"{10 * size:,} {unit}, over {size}: {name}", seconds, usual[name], at_most=goal)
    small = small_change(exe, None)
    for name, seconds in small_change(exe, installed("django")).items():
        yield time_ratio(f"Django, over one file: {name}", seconds, small[name])
