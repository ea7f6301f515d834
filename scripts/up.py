#!/usr/bin/env python3
"""Write the missing secrets to .env, then start the Docker stack."""

from __future__ import annotations

import argparse
import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

PORTS = {
    "WEBUI_PORT": "3000",
    "SLEUTH_PORT": "8000",
    "ORACLE_PORT": "1521",
    "SEARXNG_HOST_PORT": "8888",
}
# As the host sees them, so that `./run ask` uses the stack too. compose.yaml has the containers'.
ADDRESSES = {
    "DB_DSN": "127.0.0.1:${ORACLE_PORT}/FREEPDB1",
    "DB_ROOT_DSN": "127.0.0.1:${ORACLE_PORT}/FREE",
    "DB_USER": "SLEUTH",
    "DB_READER_USER": "SLEUTH_READER",
    "SLEUTH_SEARXNG_URL": "http://127.0.0.1:${SEARXNG_HOST_PORT}",
}
PASSWORDS = ("DB_PASSWORD", "DB_READER_PASSWORD", "DB_ADMIN_PASSWORD")
KEYS = (
    "SLEUTH_API_KEY",
    "SLEUTH_ADMIN_KEY",
    "SLEUTH_JWT_SECRET",
    "SEARXNG_SECRET",
    "WEBUI_SECRET_KEY",
)
LOOPBACK = r"(127\.0\.0\.1|localhost)"
HEADING = "# Added by `./run up`. The database keeps these passwords: do not lose them."
WITHOUT_DOCKER = "Without Docker, `./run ask` and `./run serve` work on the local sandbox."


class UpError(Exception):
    pass


def check_docker() -> None:
    def output(*arguments: str) -> str | None:
        try:
            done = subprocess.run(["docker", *arguments], capture_output=True, text=True)
        except OSError:
            raise UpError(f"Docker is not installed. {WITHOUT_DOCKER}") from None
        return None if done.returncode else done.stdout

    version = re.search(r"(\d+)\.(\d+)", output("compose", "version", "--short") or "")
    if not version or (int(version[1]), int(version[2])) < (2, 24):
        raise UpError(f"Docker Compose 2.24 or later is needed. {WITHOUT_DOCKER}")
    if output("info") is None:
        raise UpError(
            f"Docker is not running, or you may not use it; see `docker info`. {WITHOUT_DOCKER}"
        )


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise UpError("The .env file is not UTF-8 text; save it as UTF-8.") from None


def read_values(text: str) -> dict[str, str]:
    """The names that the file gives a value. As in Compose and Sleuth, the last line wins."""
    values = {}
    for name, rest in re.findall(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=(.*)$", text, re.MULTILINE):
        quoted = re.match(r"""\s*(["'])(.*?)\1""", rest)
        values[name] = quoted[2] if quoted else re.split(r"\s#", rest)[0].strip()
    return {name: value for name, value in values.items() if value}


def check_passwords_kept(text: str, values: dict[str, str]) -> None:
    """After a return to the sandbox, new passwords would not open the existing database."""
    commented = read_values(re.sub(r"(?m)^[ \t]*#+", "", text)) if HEADING in text else {}
    if names := [name for name in PASSWORDS if name in commented and name not in values]:
        raise UpError(
            f"{names[0]} is commented out in .env, but the database still has that password. "
            "Uncomment the DB_ lines, or delete them if you have deleted the database."
        )


def missing_lines(present: dict[str, str]) -> list[str]:
    # Oracle's image takes at most 30 characters, and wants both cases and a digit.
    passwords = {name: "Sl1" + secrets.token_hex(13) for name in PASSWORDS}
    keys = {name: secrets.token_hex(32) for name in KEYS}
    lines = []
    for name, default in {**PORTS, **ADDRESSES, **passwords, **keys}.items():
        if name not in present:
            # Compose prefers the shell's value, so that is the one to remember.
            given = os.environ.get(name, "")
            if "'" in given or not given.isprintable():
                raise UpError(f"{name} holds a quote or a line break; set it in .env instead.")
            lines.append(f"{name}='{given}'" if given else f"{name}={default}")
    return lines


def append_lines(path: Path, lines: list[str]) -> None:
    old = path.read_bytes() if path.exists() else b""
    gap = "" if not old else "\n" if old.endswith(b"\n") else "\n\n"
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8", newline="\n") as file:
        path.chmod(0o600)
        file.write(gap + "\n".join([HEADING, *lines, ""]))


def check_values(values: dict[str, str]) -> None:
    for name in PORTS:
        if not values[name].isdecimal() or not 0 < int(values[name]) < 65536:
            raise UpError(f"{name} must be a port number.")
    bundled = rf"{LOOPBACK}:(\$\{{ORACLE_PORT\}}|{values['ORACLE_PORT']})/FREEPDB1"
    if not re.fullmatch(bundled, values["DB_DSN"], re.IGNORECASE):
        raise UpError(
            "DB_DSN names a database of your own, but the stack would start and use another. "
            "Run `./run db setup` and `./run serve` to use yours, or remove DB_DSN."
        )
    model_url = values.get("STACK_LLM_BASE_URL") or values.get("SLEUTH_LLM_BASE_URL", "")
    if re.match(rf"https?://{LOOPBACK}\b", model_url):
        raise UpError(
            "The model's URL is on 127.0.0.1, which in a container is the container itself. Add "
            "STACK_LLM_BASE_URL to .env: the same URL with host.docker.internal as its host."
        )


def share_mounted_files() -> None:
    """The containers read these as other users, which a checkout under a strict umask forbids."""
    for path in (ROOT / "deploy").rglob("*"):
        mode, needed = path.stat().st_mode, 0o055 if path.is_dir() else 0o044
        if mode & needed != needed:
            path.chmod(mode | needed)


def up() -> None:
    check_docker()  # Before .env, whose DB_ settings would turn the sandbox off.
    path = ROOT / ".env"
    text = read_text(path)
    present = read_values(text)
    shell = {name: value for name, value in os.environ.items() if value}
    values = {**PORTS, **ADDRESSES, **present, **shell}
    check_values(values)
    check_passwords_kept(text, values)
    share_mounted_files()
    if lines := missing_lines(present):
        append_lines(path, lines)
        print(f"Added {len(lines)} settings to {path}.", file=sys.stderr)
    print("Starting. The first time, this downloads several GB of images.", file=sys.stderr)
    if subprocess.run(["docker", "compose", "up", "--build", "--wait"], cwd=ROOT).returncode:
        raise UpError(
            "The stack did not start; see `docker compose logs setup oracle sleuth`. `./run up` is "
            "safe to repeat. To use the sandbox meanwhile, comment out the DB_ lines and "
            "SLEUTH_SEARXNG_URL in .env."
        )
    print(f"Open WebUI: http://127.0.0.1:{values['WEBUI_PORT']} (the first account is its admin)")
    print(f"API:        http://127.0.0.1:{values['SLEUTH_PORT']}/v1 (SLEUTH_API_KEY is in .env)")
    print("Check it with `./run verify`; stop it with `docker compose down`.")


def main() -> int:
    argparse.ArgumentParser(prog="./run up", description=__doc__).parse_args()
    try:
        up()
    except (UpError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
