"""A SeaweedFS server on loopback, behind a proxy that counts requests and the bytes that come back."""

import os
import re
import shutil
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.measuring import ROOT
from tests.support.servers import Process, free_ports, wait_for


class Meter(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self._port, self._counting = port, threading.Lock()
        self.requests = self.bytes_read = 0

    def finish_request(self, client: socket.socket, _: object) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._relay, args=(server, client, True), daemon=True).start()
            self._relay(client, server, False)

    def _relay(self, source: socket.socket, target: socket.socket, is_reply: bool) -> None:
        with suppress(OSError):
            while data := source.recv(2**18):
                with self._counting:
                    self.bytes_read += len(data) * is_reply
                    self.requests += not is_reply and bool(re.match(rb"(GET|PUT|HEAD|POST|DELETE) /", data))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


@contextmanager
def metered_bucket(folder: Path) -> Iterator[tuple[str, Meter]]:
    """Yields a workspace's address. This process, and the workers that it starts, reach it through the meter."""
    if not shutil.which("weed"):
        raise SystemExit("This benchmark needs SeaweedFS's `weed` on the PATH.")
    with Process(folder, [ROOT / "infra/local-cluster.sh", folder], PORT=str(free_ports(10))) as script:
        wait_for(lambda: (folder / "env").exists() or not script.is_running)
        settings = dict(line.removeprefix("export ").split("=") for line in (folder / "env").read_text().splitlines())
        with Meter(int(settings["AWS_ENDPOINT_URL"].rpartition(":")[2])) as meter:
            threading.Thread(target=meter.serve_forever, daemon=True).start()
            os.environ |= settings | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{meter.server_address[1]}"}
            try:
                yield settings["MEMETRICS_WORKSPACE"], meter
            finally:
                meter.shutdown()
