"""What the benchmarks share: a scripted endpoint (Chat Completions and Responses), and scratch projects.

with serve(lambda request: [finish()]) as url, project() as scratch:
    scratch.run(exe, url, "--agent", "coder")
"""

import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

TASK = "Do the task"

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
    # When its last byte came, by `time.perf_counter`.
    arrived: float

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body.get("messages") or self.body["input"])

    @property
    def step(self) -> int:
        """How many replies the history already holds."""
        return sum(message.get("role") == "assistant" for message in self.messages)


def finish() -> Call:
    return ("finish", {"status": "success", "summary": "Done."})


def dispatch(coders: int) -> Call:
    """A plan of independent coders, named c0, c1 and so on."""
    subtasks = [{"id": f"c{n}", "role": "coder", "brief": f"Build part {n}."} for n in range(coders)]
    return ("dispatch", {"subtasks": subtasks})


def chat_stream(request: Request, reply: Reply) -> bytes:
    """The reply as server-sent events. Its usage counts one token for four bytes."""
    delta: dict[str, Any] = {"role": "assistant"}
    if isinstance(reply, str):
        delta["content"] = reply
    else:
        delta["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{request.size}_{index}",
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


def responses_stream(request: Request, reply: Reply) -> bytes:
    items: list[dict[str, Any]]
    if isinstance(reply, str):
        items = [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        ]
    else:
        items = [
            {
                "type": "function_call",
                "call_id": f"call_{request.size}_{index}",
                "name": name,
                "arguments": json.dumps(arguments),
            }
            for index, (name, arguments) in enumerate(reply)
        ]
    events = [
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {"id": f"response_{request.size}"}},
    ]
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


@contextmanager
def serve(answer: Callable[[Request], Reply]) -> Iterator[str]:
    """Yields the base URL. Each connection has its own thread, so `answer` may sleep."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self.send(404, "application/json", b"{}")

        def do_HEAD(self) -> None:
            self.send(404, "application/json", b"")

        def do_POST(self) -> None:
            raw = self.rfile.read(int(self.headers["Content-Length"]))
            arrived = time.perf_counter()
            role, subtask = self.headers.get("X-Crewhand-Role", ""), self.headers.get("X-Crewhand-Subtask")
            request = Request(role, subtask, json.loads(raw), len(raw), arrived)
            stream = responses_stream if self.path.endswith("/responses") else chat_stream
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

    def configure(self, settings: dict[str, Any]) -> None:
        home = Path(self.env["CREWHAND_HOME"])
        home.mkdir(exist_ok=True)
        (home / "config.yaml").write_text(json.dumps(settings))

    def call(self, command: list[str], env: Mapping[str, str] | None = None) -> str:
        """Runs a command that must succeed, and returns what it printed."""
        ran = subprocess.run(
            command,
            cwd=self.dir,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if ran.returncode != 0:
            raise SystemExit(f"{command[0]} exited {ran.returncode}:\n{ran.stderr[-2000:]}")
        return ran.stdout

    def run(self, exe: Path, url: str, *flags: str, mode: str = "full") -> dict[str, Any]:
        """Runs a task that must succeed, and returns its result."""
        command = [str(exe.resolve()), "run", TASK, "--json", "--permissions", mode, *flags]
        result: dict[str, Any] = json.loads(self.call(command, scripted_model(url)).splitlines()[-1])
        return result


def scripted_model(url: str) -> dict[str, str]:
    return {"OPENAI_BASE_URL": url, "CREWHAND_MODEL": "scripted"}


def numbered_files(count: int) -> dict[str, str]:
    return {f"src/{n // 1000}/{n // 50}/{n}.txt": f"line {n}\n" * 100 for n in range(count)}


@contextmanager
def project(files: Mapping[str, str] | None = None) -> Iterator[Project]:
    """A scratch repository with these files in its one commit."""
    with tempfile.TemporaryDirectory(prefix="crewhand-bench-") as folder:
        scratch = Path(folder)
        env = {"PATH": os.environ["PATH"], "HOME": folder, "CREWHAND_HOME": str(scratch / "home")}
        made = Project(scratch / "project", env | {"GIT_CONFIG_NOSYSTEM": "1"})
        made.start(files or {"README.md": "A project.\n"})
        yield made


@contextmanager
def large_project() -> Iterator[Project]:
    """50,000 files, packed as after a clone. Twenty are changed, and twenty more are untracked."""
    with project(numbered_files(50_000)) as scratch:
        scratch.git("gc", "-q")
        for name in [*numbered_files(20), *(f"untracked-{n}.txt" for n in range(20))]:
            (scratch.dir / name).write_text("uncommitted\n")
        os.sync()
        yield scratch
