"""Starts the `memetrics` command. It imports next to nothing until it is ready for Ctrl-C."""

from .interrupts import quiet_interrupts


def main() -> None:
    with quiet_interrupts():
        from . import cli

        cli.main()
