"""An environment for Harbor that needs no Docker: the container's folders are folders under $TRIAL_ROOT."""

import asyncio
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

ROOT = Path(os.environ["TRIAL_ROOT"])
EVENTS = ROOT / "logs/agent/crewhand.jsonl"
FOLDERS = re.compile(r"(?<![\w./-])/(?=(?:app|installed-agent|logs|tests|solution|runtime)\b)")


def moved(text: Path | str) -> str:
    return FOLDERS.sub(f"{ROOT}/", str(text))


class Local(BaseEnvironment):  # type: ignore[misc]
    @staticmethod
    def type() -> str:
        return "local"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    def _validate_definition(self) -> None:
        pass

    async def start(self, force_build: bool) -> None:
        for folder in ("app", "logs/agent", "logs/verifier", "logs/artifacts"):
            (ROOT / folder).mkdir(parents=True)

    async def stop(self, delete: bool) -> None:
        pass

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copy(source_path, moved(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, moved(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(moved(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(moved(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        variables = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR", "TEST_MARK")}
        variables |= {name: moved(value) for name, value in (self._merge_env(env) or {}).items()}
        shell = subprocess.Popen(
            ["bash", "-c", moved(command)],
            cwd=moved(cwd or "/app"),
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        # Harbor's time limit can strike only at an `await`, so there is none until the run has begun.
        if EVENTS.name in command:
            while shell.poll() is None and not (EVENTS.exists() and EVENTS.stat().st_size):
                time.sleep(0.02)
            stdout, stderr = await asyncio.to_thread(shell.communicate)
        else:
            stdout, stderr = shell.communicate()
        return ExecResult(stdout=stdout, stderr=stderr, return_code=shell.returncode)
