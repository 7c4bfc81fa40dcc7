"""What script tools add to a run's start, up to its first request."""

from collections.abc import Iterator
from pathlib import Path

from endpoint import Project, project
from figures import Figure, time_ratio
from overhead import first_requests, trace
from peers import crewhand

SCRIPT = "export default {description: 'Adds.', run: ({a, b}) => a + b};\n"


def add_scripts(exe: Path, scratch: Project, count: int) -> None:
    folder = Path(scratch.env["CREWHAND_HOME"], "tools")
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / f"add{number}.js").write_text(SCRIPT)
    said = trace(crewhand(exe), scratch, [(f"add{count - 1}", {"a": 40, "b": 2})]).last_messages[1]
    if "42" not in said:
        raise SystemExit(f"the script did not run: {said}")


def measure(exe: Path) -> Iterator[Figure]:
    with project() as bare, project() as few, project() as many:
        add_scripts(exe, few, 1)
        add_scripts(exe, many, 20)
        none, one, twenty = first_requests(*((crewhand(exe), scratch) for scratch in (bare, few, many)))
    yield time_ratio("start with one script tool, over none", one, none)
    yield time_ratio("start with twenty, over none", twenty, none)
