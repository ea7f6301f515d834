"""Keeps the walk-through apart from your own memory, search providers and tools."""

import logging
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from unittest.mock import patch

from dotenv import dotenv_values
from ombrey import Site

PROJECT = Path(__file__).resolve().parent.parent
COMMAND = (sys.executable, "-m", "sleuth")

SETTINGS = ("SLEUTH_", "DB_", "OCI_GENAI_", "TAVILY_", "BRAVE_")
MODEL = (
    "OCI_GENAI_",
    "SLEUTH_LLM_",
    "SLEUTH_PLANNER_MODEL",
    "SLEUTH_MEMORY_MODEL",
    "SLEUTH_CONTEXT_TOKENS",
)
ORACLE = ("DB_DSN", "DB_USER", "DB_PASSWORD", "DB_WALLET_")

_opened = ExitStack()


def start() -> tuple[Site, str]:
    """Serve the site and point Sleuth at it. Gives the site and a user that nobody else has."""
    stop()
    site = Site()
    _opened.callback(site.close)
    folder = _opened.enter_context(TemporaryDirectory(prefix="sleuth-notebook-"))
    no_proxy = f"{site.host},{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
    environment = {
        **{key: value for key, value in os.environ.items() if not key.upper().startswith(SETTINGS)},
        **_kept_settings(),
        "SLEUTH_SANDBOX_PATH": str(Path(folder, "sandbox.db")),
        "SLEUTH_SEARCH": "searxng",
        "SLEUTH_SEARXNG_URL": site.url,
        "SLEUTH_ALLOW_HOSTS": site.host,
        "no_proxy": no_proxy.rstrip(","),
    }
    _opened.enter_context(patch.dict(os.environ, environment, clear=True))
    _opened.enter_context(chdir(folder))  # No .env file there can bring a setting back.
    # Two harmless warnings, about the sandbox and progress bars, would put local paths in outputs.
    logging.getLogger("sleuth.agent.backend").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "IProgress not found")
    return site, f"notebook-{token_hex(4)}"


def stop() -> None:
    """Stop the site, delete the scratch folder, and put the environment back."""
    _opened.close()


def sleuth(*args: str) -> str:
    """Run the `sleuth` command, and give its stdout."""
    done = subprocess.run([*COMMAND, *args], capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise RuntimeError(f"`sleuth {args[0]}` failed:\n{done.stderr}")
    return done.stdout.rstrip()


@contextmanager
def stuck_on(site: Site, path: str, *args: str) -> Iterator[subprocess.Popen[bytes]]:
    """Start the `sleuth` command, and give its process once it is waiting for that page."""
    site.hold(path)
    log = Path("stuck.log")
    with log.open("wb") as output:
        process = subprocess.Popen([*COMMAND, *args], stdout=output, stderr=output)
    try:
        while not site.holding.wait(0.1):
            if process.poll() is not None:
                said = log.read_text(errors="replace")
                raise RuntimeError(f"The run ended before it asked for {path}:\n{said}")
        yield process
    finally:
        process.kill()
        process.wait()
        site.release()


def _kept_settings() -> dict[str, str]:
    """Only the chat model and the Oracle account, from the environment or the project's .env."""
    sources = (dotenv_values(PROJECT / ".env", encoding="utf-8-sig"), os.environ)
    given = {key.upper(): value for source in sources for key, value in source.items() if value}
    if wallet := given.get("DB_WALLET_DIR"):
        given["DB_WALLET_DIR"] = str(PROJECT / Path(wallet).expanduser())
    wanted = MODEL if given.get("SLEUTH_ENV") == "production" else MODEL + ORACLE
    return {key: value for key, value in given.items() if key.startswith(wanted)}
