"""What the benchmarks share: a scripted Chat Completions endpoint, and scratch projects.

with serve(lambda request: [finish()]) as url, project() as scratch:
    scratch.run(exe, url, "--agent", "coder")
"""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# A tool's name and its arguments.
Call = tuple[str, dict[str, Any]]
# Text, or tool calls.
Reply = str | list[Call]


@dataclass(frozen=True)
class Request:
    role: str
    subtask: str | None
    body: dict[str, Any]
    size: int

    @property
    def step(self) -> int:
        """How many replies the history already holds."""
        return sum(message["role"] == "assistant" for message in self.body["messages"])


def finish() -> Call:
    return ("finish", {"status": "success", "summary": "Done."})


def dispatch(coders: int) -> Call:
    """A plan of independent coders, named c0, c1 and so on."""
    subtasks = [{"id": f"c{n}", "role": "coder", "brief": f"Build part {n}."} for n in range(coders)]
    return ("dispatch", {"subtasks": subtasks})


def stream(request: Request, reply: Reply) -> bytes:
    """The reply as server-sent events. Its usage counts one token for four bytes."""
    delta: dict[str, Any] = {"role": "assistant"}
    if isinstance(reply, str):
        delta["content"] = reply
    else:
        delta["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{request.step}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(reply)
        ]
    reason = "stop" if isinstance(reply, str) else "tool_calls"
    usage = {"prompt_tokens": request.size // 4, "completion_tokens": len(json.dumps(reply)) // 4}
    frames = [
        {"choices": [{"index": 0, "delta": delta}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        {"choices": [], "usage": usage},
    ]
    return "".join(f"data: {data}\n\n" for data in [*map(json.dumps, frames), "[DONE]"]).encode()


@contextmanager
def serve(answer: Callable[[Request], Reply]) -> Iterator[str]:
    """Yields the base URL. Each connection has its own thread, so `answer` may sleep."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self.send(404, "application/json", b"{}")

        def do_POST(self) -> None:
            raw = self.rfile.read(int(self.headers["Content-Length"]))
            role, subtask = self.headers.get("X-Crewhand-Role", ""), self.headers.get("X-Crewhand-Subtask")
            request = Request(role, subtask, json.loads(raw), len(raw))
            self.send(200, "text/event-stream", stream(request, answer(request)))

        def send(self, status: int, kind: str, body: bytes) -> None:
            self.send_response_only(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def handle(self) -> None:
            # A client that has its answer, or was killed, just goes away.
            with suppress(ConnectionError):
                super().handle()

    class Server(ThreadingHTTPServer):
        request_queue_size = 4096

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


@dataclass(frozen=True)
class Project:
    """A git repository, and an environment that has nothing of the real user's but PATH."""

    dir: Path
    env: dict[str, str]

    def git(self, *args: str) -> None:
        settings = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
        subprocess.run(["git", *settings, *args], cwd=self.dir, env=self.env, check=True)

    def start(self, files: Mapping[str, str]) -> None:
        """Makes the repository, with these files in its one commit."""
        for name, text in files.items():
            (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / name).write_text(text, "utf-8")
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Start")

    def run(self, exe: Path, url: str, *flags: str) -> dict[str, Any]:
        """Runs a task that must succeed, and returns its result."""
        command = [str(exe.resolve()), "run", "Do the task", "--json", "--permissions", "full", *flags]
        env = self.env | {"OPENAI_BASE_URL": url, "CREWHAND_MODEL": "scripted"}
        ran = subprocess.run(command, cwd=self.dir, env=env, capture_output=True, text=True, check=False)
        if ran.returncode != 0:
            raise SystemExit(f"crewhand exited {ran.returncode}:\n{ran.stderr[-2000:]}")
        result: dict[str, Any] = json.loads(ran.stdout.splitlines()[-1])
        return result


@contextmanager
def project(files: Mapping[str, str] | None = None) -> Iterator[Project]:
    """A scratch repository with these files in its one commit."""
    with tempfile.TemporaryDirectory(prefix="crewhand-bench-") as folder:
        scratch = Path(folder)
        env = {"PATH": os.environ["PATH"], "HOME": folder, "CREWHAND_HOME": str(scratch / "home")}
        made = Project(scratch / "project", env | {"GIT_CONFIG_NOSYSTEM": "1"})
        made.start(files or {"README.md": "A project.\n"})
        yield made
