"""A private desktop for a benchmark, and applications on it."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL, PIPE

from endpoint import Project, project

TELL_AND_WAIT = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


@contextmanager
def private_desktop(exe: Path) -> Iterator[Project]:
    """A scratch project whose environment leads to the desktop."""
    subprocess.run([Path(__file__).parent.parent / "scripts/setup/desktop.sh"], stdout=sys.stderr, check=True)
    command = [str(exe), "gui", "desktop", "--", sys.executable, "-c", TELL_AND_WAIT]
    with (
        project() as scratch,
        subprocess.Popen(command, cwd=scratch.dir, env=scratch.env, stdin=PIPE, stdout=PIPE) as holder,
    ):
        assert holder.stdout
        yield replace(scratch, env=json.loads(holder.stdout.readline()))


@contextmanager
def application(exe: Path, scratch: Project, *command: str) -> Iterator[int]:
    """Yields its process id once its window can be read."""
    with subprocess.Popen(command, cwd=scratch.dir, env=scratch.env, stderr=DEVNULL) as app:
        try:
            deadline, look = time.monotonic() + 60, [str(exe), "gui", "dump", "--pid", str(app.pid)]
            while subprocess.run(look, cwd=scratch.dir, env=scratch.env, capture_output=True).returncode:
                if time.monotonic() > deadline:
                    raise SystemExit(f"{command[0]} did not open a window")
                time.sleep(0.2)
            yield app.pid
        finally:
            app.terminate()
