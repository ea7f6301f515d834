"""The same as `sleuth verify`."""

import sys

if __name__ == "__main__":
    try:
        from sleuth.cli.app import run
    except ImportError as error:
        print(
            f"Sleuth is not installed for this Python ({error}). "
            "In the checkout, run `./run verify`, which installs it.",
            file=sys.stderr,
        )
        sys.exit(2)
    run(["verify", *sys.argv[1:]])
