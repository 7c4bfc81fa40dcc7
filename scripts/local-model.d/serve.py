"""Runs a command beside a llama-server that lives exactly as long as it does.

usage: serve.py LOG SERVER [ARGUMENT...] -- COMMAND [ARGUMENT...]
"""

import os
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path

HOST = "127.0.0.1"
LOAD_SECONDS = 300

# The server's parent. Its standard input closes when this script ends, by kill -9 too, and it
# then kills its own process group. The server has nothing to save.
GUARD = '{ "$@"; kill -s KILL 0; } & read -r _; kill -s KILL 0'


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return int(listener.getsockname()[1])


def is_ready(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def await_ready(server: "subprocess.Popen[bytes]", port: int, log: Path) -> None:
    deadline = time.monotonic() + LOAD_SECONDS
    while not is_ready(port):
        if server.poll() is not None or time.monotonic() > deadline:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
            sys.exit(f"llama-server did not start. The end of {log}:\n{tail}")
        time.sleep(0.1)


def run(command: list[str], base_url: str) -> int:
    """Returns the command's exit code as a shell would give it."""
    try:
        child = subprocess.Popen(command, env={**os.environ, "LOCAL_MODEL_URL": base_url})
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    # A terminal sends Ctrl-C to the command as well, and a second one would mean more to it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: child.send_signal(received))
    code = child.wait()
    return code if code >= 0 else 128 - code


def main(log: Path, arguments: list[str]) -> int:
    split = arguments.index("--")
    port = free_port()
    server_command = [*arguments[:split], "--host", HOST, "--port", str(port)]
    with (
        log.open("wb") as output,
        subprocess.Popen(
            ["sh", "-c", GUARD, "sh", *server_command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as server,
    ):
        await_ready(server, port, log)
        return run(arguments[split + 1 :], f"http://{HOST}:{port}/v1")


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
    except KeyboardInterrupt:
        sys.exit(130)
