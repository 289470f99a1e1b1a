"""Starts the `memetrics` command. It imports next to nothing until it is ready for Ctrl-C."""

import atexit
import gc

from .interrupts import quiet_interrupts


def main() -> None:
    # torch and transformers make a million objects as they load, which the collector would walk again and again.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)  # it would walk them for two more seconds as Python ends
    with quiet_interrupts():
        from . import cli

        cli.main()


if __name__ == "__main__":
    main()
