"""`sleuth serve`."""

from typing import Annotated

import typer


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, set SLEUTH_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 8000,
) -> None:
    """Serve the OpenAI-compatible API, for Open WebUI and other clients."""
    from sleuth.adapter import server
    from sleuth.settings import load_settings

    server.serve(load_settings(), host, port)
