"""Makes docs/images/chat.png: the real chat in tmux, on examples/tab, with a scripted model.

It lives here for the scripted endpoint. scripts/screenshot-chat installs what it needs and runs it.
"""

import io
import os
import subprocess
import sys
import time
from pathlib import Path

from endpoint import Reply, Request, project, serve
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = 104
CHECK = "python3 -m unittest test_tab.Balances"
COLOURS = ["1c2028", "ff7b72", "7ee787", "f2cc60", "79c0ff", "d2a8ff", "56d4dd", "dfe5ec"]
PAGE = """<meta charset=utf-8><body style="margin:0;background:{background};color:{foreground}">
<pre style="margin:0;padding:22px 26px;font:14px/21px 'DejaVu Sans Mono',monospace">{code}</pre>"""


def edit(old: str, new: str) -> Reply:
    return [("edit", {"path": "money.py", "old": old, "new": new})]


def finish(summary: str) -> Reply:
    return [("finish", {"status": "success", "summary": summary})]


PLAN = [
    {"id": "fix", "role": "coder", "brief": "Fix how money.py parses and splits amounts.", "check": CHECK},
    {"id": "verify", "role": "tester", "brief": "Run tab.py and add up what it prints.", "after": ["fix"]},
]
SHARES = "    share, odd = divmod(cents, ways)\n    return [share + (n < odd) for n in range(ways)]"
SCRIPT: dict[str, list[Reply]] = {
    "planner": [
        [("read", {"path": "money.py"})],
        [("dispatch", {"subtasks": PLAN})],
        finish(
            'Two bugs in money.py: "12.5" was read as 12.05, and split() lost the odd cents. Both are fixed.'
        ),
    ],
    "coder": [
        edit(
            "    return int(whole) * 100 + int(fraction or 0)",
            '    return int(whole + fraction.ljust(2, "0"))',
        ),
        edit("    return [cents // ways] * ways", SHARES),
        finish("Fractions are padded, and odd cents are handed out."),
    ],
    "tester": [
        [("shell", {"command": "python3 tab.py trip.csv"})],
        finish("The three balances add up to 0.00."),
    ],
}


def answer(request: Request) -> Reply:
    return SCRIPT[request.role][request.step]


def converse(exe: Path) -> str:
    """The screen after one turn, with its colours."""
    files = {path.name: path.read_text() for path in (ROOT / "examples/tab").iterdir() if path.is_file()}
    with serve(answer) as url, project(files) as scratch:

        def tmux(*args: str) -> str:
            command = ["tmux", "-u", "-S", str(scratch.dir.parent / "tmux"), *args]
            env = scratch.env | {"LANG": "C.UTF-8"}
            return subprocess.check_output(command, cwd=scratch.dir, env=env, text=True)

        def wait_for_prompt(number: int) -> None:
            deadline = time.monotonic() + 60
            while (screen := tmux("capture-pane", "-p")).count("›") < number:
                if time.monotonic() > deadline:
                    raise SystemExit(f"No prompt came:\n{screen}")
                time.sleep(0.05)

        line = f"{exe} --model scripted --base-url {url} --permissions auto"
        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", "60", line)
        try:
            wait_for_prompt(1)
            tmux("send-keys", "The balances in the trip report do not add up to zero. Fix that.", "Enter")
            wait_for_prompt(2)
            return tmux("capture-pane", "-p", "-e").rstrip()
        finally:
            tmux("kill-server")


def draw(screen: str, picture: Path) -> None:
    colours = [(rgb[0], rgb[1], rgb[2]) for rgb in map(bytes.fromhex, COLOURS)]
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(screen))
    theme = TerminalTheme((14, 17, 23), colours[7], colours)
    page = picture.with_suffix(".html")
    page.write_text(console.export_html(theme=theme, code_format=PAGE, inline_styles=True))
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    size = f"--window-size=930,{len(screen.splitlines()) * 21 + 44}"
    command = [
        "chromium",
        "--headless",
        "--hide-scrollbars",
        *flags,
        size,
        f"--screenshot={picture}",
        page.as_uri(),
    ]
    subprocess.run(command, check=True, capture_output=True)
    page.unlink()


if __name__ == "__main__":
    draw(converse(Path(sys.argv[1]).resolve()), ROOT / "docs/images/chat.png")
