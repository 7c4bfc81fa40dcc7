"""The scripted runs whose functions are linked next to each other, the commonest work first."""

from endpoint import TASK, Call, Reply, Request, dispatch, finish, project, scripted_model, serve

FILES = {
    ".gitignore": "*.pyc\n",
    "AGENTS.md": "Be brief.\n",
    "src/app.py": "def add(a, b):\n    return a - b\n",
}

MEND: list[Call] = [
    ("shell", {"command": "ls src > files.txt && git status --short"}),
    ("search", {"pattern": "def add"}),
    ("read", {"path": "src/app.py"}),
    ("edit", {"path": "src/app.py", "edits": [{"old": "a - b", "new": "a + b"}]}),
]


def answer(request: Request) -> Reply:
    if request.role == "planner":
        calls = [dispatch(2)]
    elif request.subtask:
        calls = [("write", {"path": f"{request.subtask}.txt", "content": "A part.\n"})]
    else:
        calls = MEND
    return calls[request.step : request.step + 1] or [finish()]


def run_all(crewhand: list[str]) -> None:
    """Each run has to succeed."""
    alone = ["--agent", "coder", "--json"]
    for flags in [alone, [*alone, "--check", "grep 'a + b' src/app.py"], ["--check", "cat c0.txt c1.txt"]]:
        with serve(answer) as url, project(FILES) as scratch:
            scratch.configure({"models": {"default": {"context_window": 100_000}}})
            scratch.call([*crewhand, "run", TASK, "--permissions", "auto", *flags], scripted_model(url))
            scratch.call([*crewhand, "runs"])
