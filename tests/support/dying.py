"""Runs `sleuth ARGS`, and kills the process when a node has done its work but is not checkpointed.

Usage: python -m tests.support.dying NODE ARGS...
"""

import functools
import os
import signal
import sys

from sleuth.cli.app import run
from sleuth.graph import build


def die_after(name):
    visiting = build._visiting

    def wrap(node, find_run):
        visit = visiting(node, find_run)

        @functools.wraps(visit)
        async def fatal(state, config):
            await visit(state, config)
            os.kill(os.getpid(), signal.SIGKILL)

        return fatal if node.__name__ == name else visit

    build._visiting = wrap


if __name__ == "__main__":
    die_after(sys.argv[1])
    run(sys.argv[2:])
