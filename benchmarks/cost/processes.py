"""Installs each peer into its own environment, and talks to an agent's worker process."""

import json
import os
import select
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from benchmarks.cost.bench import NO_TELEMETRY, Bench, BenchmarkError, Row

REQUIREMENTS = {
    "gpt-researcher": "gpt-researcher==0.15.1",
    "smolagents": "smolagents[openai,toolkit]==1.26.0",
}
INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE")
OFFLINE = {"HF_HUB_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
START_SECONDS = 300


def python_for(agent: str) -> str:
    if agent == "sleuth":
        return sys.executable
    name = next(name for name in REQUIREMENTS if agent.startswith(name))
    requirement, home = REQUIREMENTS[name], user_cache_path("sleuth-benchmarks") / name
    python, marker = str(home / "bin" / "python"), home / "installed.txt"
    if marker.exists() and marker.read_text() == requirement:
        return python
    print(f"Installing {requirement} into {home}", file=sys.stderr)
    shutil.rmtree(home, ignore_errors=True)
    if uv := shutil.which("uv"):
        create = [uv, "venv", "--quiet", "--python", sys.executable]
        install = [uv, "pip", "install", "--quiet", "--python", python]
    else:
        create = [sys.executable, "-m", "venv"]
        install = [python, "-m", "pip", "install", "--quiet"]
    for command in ([*create, str(home)], [*install, requirement]):
        if subprocess.run(command, check=False, stdout=sys.stderr).returncode:
            raise BenchmarkError(f"{requirement} could not be installed; see the output above.")
    marker.write_text(requirement)
    return python


class Worker:
    def __init__(self, bench: Bench, agent: str) -> None:
        self._bench, self._agent, self._python = bench, agent, python_for(agent)
        self._process: subprocess.Popen[str] | None = None
        self.log: Path = bench.options.out / f"{agent}.log"
        self.log.write_text("")

    def start(self) -> None:
        """A new agent with an empty memory, in the same process if that still runs."""
        if not self._process:
            script, bench = Path(__file__).with_name("worker.py"), self._bench
            inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
            with self.log.open("a") as log:
                self._process = subprocess.Popen(
                    [self._python, "-P", script, self._agent, bench.web.url, bench.proxy.url],
                    env=inherited | NO_TELEMETRY | OFFLINE,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
        if self._send({"start": self._bench.settings()}, START_SECONDS) is None:
            raise BenchmarkError(f"{self._agent} did not start; see {self.log}.")

    def ask(self, question: str) -> Row:
        cap = self._bench.options.cap
        return self._send({"ask": question}, cap) or {"error": "out of time", "seconds": cap}

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()
            self._bench.proxy.hang_up()

    def _send(self, command: dict[str, Any], seconds: float) -> Row | None:
        """None if it took too long, which ends the process."""
        assert self._process and self._process.stdin and self._process.stdout
        print(json.dumps(command), file=self._process.stdin, flush=True)
        if not select.select([self._process.stdout], [], [], seconds)[0]:
            self.close()
            return None
        if not (line := self._process.stdout.readline()):
            raise BenchmarkError(f"{self._agent} crashed; see {self.log}.")
        return dict(json.loads(line))
