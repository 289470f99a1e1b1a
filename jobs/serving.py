"""Runs a site until Ctrl-C."""

import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import uvicorn

from ..storage.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Try another --port.") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ends its block quietly at Ctrl-C or SIGTERM."""
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        yield


def serve(app: Any, listener: socket.socket) -> None:
    """Answers requests until this thread is interrupted, and then finishes those that are under way."""
    # A response's head and body are written apart. Without this, the body waits 40 ms for the head's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # The access log is off because addresses hold keys and participants' ids.
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=5))
    with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already has an event loop
        try:
            thread.submit(server.run, [listener]).result()
        finally:
            server.should_exit = True
