"""DuckDB, shut off from files, hosts and Python's variables."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from ...storage.errors import InputError

_SHUT_OFF: dict[str, str | bool | int | float | list[str]] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "lock_configuration": True,
}


@contextmanager
def engine(advice: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yields a database that lives in memory. What it refuses becomes an `InputError` that ends with the advice."""
    try:
        with duckdb.connect(config=_SHUT_OFF) as database:
            yield database
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0].split(" Error: ", 1)[-1].rstrip(".?!")
        raise InputError(f"The expression cannot be used: {cause}. {advice}") from None
    except RecursionError:
        raise InputError("The expression nests too deeply. Make sets of its parts, and combine those.") from None
