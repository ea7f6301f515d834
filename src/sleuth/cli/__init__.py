"""The `sleuth` command."""


def main() -> None:
    from sleuth.cli.app import run

    run()
