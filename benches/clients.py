"""A user of each front end: the command line, the chat, the page, an editor and an MCP client.

Each yields a `Say`, which gives a role one message and returns when the run has succeeded. A later message
goes on with the same run, except over MCP, where each is a run of its own.
"""

import json
import os
import pty
import select
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from endpoint import Project, scripted_model

Say = Callable[[str], None]

# How many seconds the chat may print nothing.
PATIENCE = 120


@dataclass(frozen=True)
class Crewhand:
    """The executable, in a project, with a scripted endpoint."""

    exe: Path
    project: Project
    url: str

    def line(self, *args: str) -> list[str]:
        return [str(self.exe), "--permissions", "full", *args]

    def call(self, *args: str) -> str:
        return self.project.call(self.line(*args), scripted_model(self.url))

    def start(self, line: list[str], **streams: Any) -> subprocess.Popen[bytes]:
        env = self.project.env | scripted_model(self.url) | {"TERM": "xterm"}
        return subprocess.Popen(line, cwd=self.project.dir, env=env, **streams)

    @contextmanager
    def server(self, *args: str) -> Iterator[subprocess.Popen[bytes]]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with self.start(self.line(*args), **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()

    @property
    def runs(self) -> list[Path]:
        """Oldest first."""
        return sorted(Path(self.project.env["CREWHAND_HOME"]).glob("runs/*"))


def require_success(result: dict[str, Any]) -> None:
    if result["status"] != "success":
        raise SystemExit(f"a run did not succeed: {result}")


class Page:
    """The HTTP API of `crewhand serve`."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        self.address, self.token = process.stdout.readline().decode().strip().split("/?token=")
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def request(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"}
        with self.opener.open(
            urllib.request.Request(f"{self.address}/api/{path}", data, headers)
        ) as response:
            return bytes(response.read())


class JsonRpc:
    """A peer on a process's standard input and output. It reads all notifications, and keeps none."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.input = process.stdin
        self.output = process.stdout
        self.ids = count(1)

    def notify(self, method: str, **fields: Any) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode() + b"\n")
        self.input.flush()

    def request(self, method: str, **params: Any) -> Any:
        self.notify(method, id=next(self.ids), params=params)
        for message in map(json.loads, self.output):
            if "result" in message:
                return message["result"]
            if "id" in message:
                raise SystemExit(f"{method} got {message}")
        raise SystemExit(f"{method} got no answer")


def editor_of(process: subprocess.Popen[bytes]) -> JsonRpc:
    editor = JsonRpc(process)
    editor.request("initialize", protocolVersion=1)
    return editor


def mcp_client_of(process: subprocess.Popen[bytes]) -> JsonRpc:
    client = JsonRpc(process)
    about = {"name": "bench", "version": "1"}
    client.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=about)
    client.notify("notifications/initialized")
    return client


@contextmanager
def command_line(crewhand: Crewhand, role: str) -> Iterator[Say]:
    turns = count()

    def say(text: str) -> None:
        crewhand.call(*(["resume", "--message"] if next(turns) else ["run"]), text, "--agent", role)

    yield say


@contextmanager
def chat(crewhand: Crewhand, role: str) -> Iterator[Say]:
    screen, terminal = pty.openpty()

    def wait_for_prompt() -> bytes:
        """Gives the end of what came before it."""
        shown = b""
        while "› ".encode() not in shown:
            if not select.select([screen], [], [], PATIENCE)[0]:
                raise SystemExit(f"the chat hangs after {shown!r}")
            shown = shown[-20_000:] + os.read(screen, 1 << 16)
        return shown

    def enter(line: str) -> bytes:
        os.write(screen, f"{line}\r".encode())
        return wait_for_prompt()

    def say(text: str) -> None:
        if b"[32mdone" not in (shown := enter(text)):
            raise SystemExit(f"a turn of the chat did not succeed: {shown[-1000:]!r}")

    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with crewhand.start(["setsid", "--ctty", *crewhand.line()], **streams) as process:
        try:
            wait_for_prompt()
            enter(f"/agent {role}")
            yield say
        finally:
            process.terminate()
    os.close(screen)
    os.close(terminal)


@contextmanager
def page(crewhand: Crewhand, role: str) -> Iterator[Say]:
    """It follows each turn's events as they come."""
    run = ""
    lines_seen = 0

    def say(text: str) -> None:
        nonlocal run, lines_seen
        if run:
            api.request(f"runs/{run}/resume", {"message": text})
        else:
            run = json.loads(api.request("runs", {"task": text, "agent": role}))["run"]
        lines_seen += api.request(f"runs/{run}/events?after={lines_seen}").count(b"\nid: ")
        require_success(json.loads(api.request(f"runs/{run}")))

    with crewhand.server("serve", "--port", "0") as process:
        api = Page(process)
        yield say


@contextmanager
def editor(crewhand: Crewhand, role: str) -> Iterator[Say]:
    def say(text: str) -> None:
        answer = peer.request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}])
        require_success(answer["_meta"]["crewhand"])

    with crewhand.server("acp", "--agent", role) as process:
        peer = editor_of(process)
        session = peer.request("session/new", cwd=str(crewhand.project.dir), mcpServers=[])["sessionId"]
        yield say


@contextmanager
def mcp(crewhand: Crewhand, role: str) -> Iterator[Say]:
    def say(text: str) -> None:
        call = {"name": "run_task", "arguments": {"task": text, "agent": role}, "_meta": {"progressToken": 1}}
        require_success(peer.request("tools/call", **call)["structuredContent"])

    with crewhand.server("mcp", "serve") as process:
        peer = mcp_client_of(process)
        yield say


FRONT_ENDS: dict[str, Callable[[Crewhand, str], AbstractContextManager[Say]]] = {
    "command line": command_line,
    "chat": chat,
    "page": page,
    "ACP": editor,
    "MCP": mcp,
}
