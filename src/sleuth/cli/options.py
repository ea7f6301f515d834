"""Options that several commands share."""

import json
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(value: object) -> None:
    """ASCII only, so that no control code or encoding can get between the data and its reader."""
    print(json.dumps(value, indent=2, default=lambda moment: moment.isoformat(timespec="seconds")))
