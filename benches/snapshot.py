#!/usr/bin/env python3
"""Times a snapshot of three applications beside cua-driver and pyatspi, on one private desktop.

crewhand's time runs from a scripted model's `gui_dump_tree` to the request that holds the result.
cua-driver's is one `get_window_state` over MCP, with no picture. pyatspi's is a walk in its own
process: of the whole tree, and pruned of what is hidden as crewhand's is. Every named control that pyatspi finds usable must be in crewhand's
text. Exits 1 if a target is missed. `scripts/soak.d/desktop` installs cua-driver and runs this.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from endpoint import Reply, Request, finish, serve

# How many times faster than either peer.
TARGETS = {"gtk3-widget-factory": 5, "mousepad": 2, "galculator": 2}
ROUNDS = 11
OFFLINE = {"DO_NOT_TRACK": "1", "CUA_DRIVER_RS_TELEMETRY_ENABLED": "0", "CUA_DRIVER_RS_UPDATE_CHECK": "0"}

PYATSPI = """
import json, statistics, sys, time, pyatspi as spi
def walk(node, usable):
    states = node.getState()
    if sys.argv[3] == "pruned" and not states.contains(spi.STATE_SHOWING):
        return
    role, name, offers = node.getRoleName(), node.name.strip(), node.get_interfaces()
    if "Text" in offers:
        node.queryText().getText(0, -1)
    if name and states.contains(spi.STATE_SENSITIVE) and ("Action" in offers or role == "page tab"):
        usable.append(name)
    for child in node:
        walk(child, usable)
app = next(app for app in spi.Registry.getDesktop(0) if app.get_process_id() == int(sys.argv[1]))
times = []
for _ in range(int(sys.argv[2])):
    start, usable = time.perf_counter(), []
    for window in app:
        walk(window, usable)
    times.append(time.perf_counter() - start)
print(json.dumps([statistics.median(times), usable]))
"""


def with_crewhand(exe: Path, name: str) -> tuple[float, str]:
    moments: list[float] = []
    texts: list[str] = []

    def answer(request: Request) -> Reply:
        moments.append(time.perf_counter())
        texts.append(request.body["messages"][-1]["content"])
        # Another spelling each time, or the repeats would be taken for a loop.
        return [("gui_dump_tree", {"app": name + " " * request.step}) if request.step < ROUNDS else finish()]

    with serve(answer) as url:
        flags = ["--agent", "gui-operator", "--allow-app", name, "--base-url", url, "--model", "scripted"]
        subprocess.run([exe, "run", "Look", *flags], check=True, capture_output=True)
    return statistics.median(b - a for a, b in itertools.pairwise(moments)), texts[1]


def with_cua(driver: Path, pid: int) -> tuple[float, str]:
    pipe, env = subprocess.PIPE, os.environ | OFFLINE
    with subprocess.Popen([driver, "mcp", "--direct"], stdin=pipe, stdout=pipe, text=True, env=env) as server:
        assert server.stdin and server.stdout
        ours, theirs, ids = server.stdin, server.stdout, itertools.count()

        def ask(method: str, **params: Any) -> Any:
            message = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
            print(json.dumps(message), file=ours, flush=True)
            result = next(reply for reply in map(json.loads, theirs) if "id" in reply)["result"]
            if result.get("isError"):
                raise SystemExit(f"cua-driver failed: {result}")
            return result

        client = {"name": "benchmark", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=ours, flush=True)
        windows = ask("tools/call", name="list_windows", arguments={"pid": pid})["structuredContent"]
        wanted = {"pid": pid, "window_id": windows["windows"][0]["window_id"], "include_screenshot": False}
        times, results = [], []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            results.append(ask("tools/call", name="get_window_state", arguments=wanted))
            times.append(time.perf_counter() - start)
    return statistics.median(times), "".join(part.get("text", "") for part in results[0]["content"])


def measure(exe: Path, driver: Path, name: str) -> bool:
    with subprocess.Popen([name], stderr=subprocess.DEVNULL) as app:
        try:
            deadline = time.monotonic() + 60
            look = [str(exe), "gui", "dump", "--pid", str(app.pid)]
            while subprocess.run(look, capture_output=True, check=False).returncode:
                if time.monotonic() > deadline:
                    raise SystemExit(f"{name} did not start")
                time.sleep(0.2)
            ours, text = with_crewhand(exe, name)
            cua, cua_text = with_cua(driver, app.pid)
            walk = ["/usr/bin/python3", "-c", PYATSPI, str(app.pid), str(ROUNDS)]
            pruned, usable = json.loads(subprocess.check_output([*walk, "pruned"]))
            spi, _ = json.loads(subprocess.check_output([*walk, "whole"]))
        finally:
            app.terminate()
    missing = [control for control in usable if control not in text]
    size, cua_size = len(text.encode()), len(cua_text.encode())
    print(
        f"{name}: {ours * 1000:.1f} ms, {size} B; cua-driver {cua / ours:.1f}x the time, "
        f"{cua_size / size:.1f}x the size; pyatspi {spi / ours:.1f}x the time, pruned {pruned / ours:.1f}x; "
        f"missing of {len(usable)} usable controls: {missing}"
    )
    return bool(min(cua, spi) >= TARGETS[name] * ours and cua_size >= 3 * size and usable and not missing)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exe", type=Path, required=True)
    parser.add_argument("--cua-driver", type=Path, required=True)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    exe, driver = given.exe.resolve(), given.cua_driver.absolute()
    if given.inside:
        met = [measure(exe, driver, name) for name in TARGETS]
        return 0 if all(met) else 1
    with tempfile.TemporaryDirectory() as home:
        again = [sys.executable, __file__, f"--exe={exe}", f"--cua-driver={driver}", "--inside"]
        env = {"PATH": os.environ["PATH"], "HOME": home, "CREWHAND_HOME": f"{home}/crewhand"}
        command = [str(exe), "gui", "desktop", "--", *again]
        return subprocess.run(command, cwd=home, env=env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
