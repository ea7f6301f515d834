"""A research agent that checks each claim against its source and gets cheaper with use.

The names here are the whole Python interface. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sleuth.agent.facade import Agent
    from sleuth.errors import SleuthError, UsageError
    from sleuth.events import Answer, Event, Source

__all__ = ["Agent", "Answer", "Event", "SleuthError", "Source", "UsageError"]


def __getattr__(name: str) -> object:
    """Import on first use, so that `sleuth --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module 'sleuth' has no attribute {name!r}")
    home = "agent.facade" if name == "Agent" else "errors" if "Error" in name else "events"
    return getattr(import_module(f"sleuth.{home}"), name)
