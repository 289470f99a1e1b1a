"""Servers that tests start on loopback, each in its own process and stopped by its id."""

import json
import multiprocessing
import os
import random
import runpy
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dask

from tests.support.data import ROOT
from tests.support.forks import Fork

BIN = Path(sys.executable).parent


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return value


def free_ports(count):
    """The first of some consecutive free ports, below those that the kernel hands out."""
    for first in random.sample(range(20000, 30000, 20), 100):
        with suppress(OSError), ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first
    raise RuntimeError("no free ports")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A program in a process group of its own, with its output in files."""

    def __init__(self, folder, command, **environment):
        self._out, self._err = (folder / f"{time.monotonic_ns()}.{name}" for name in ("out", "err"))
        paths = {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)])),
        }
        self._popen = self._launch(folder, list(map(str, command)), os.environ | paths | environment)

    def _launch(self, folder, command, environment):
        with self._out.open("w") as out, self._err.open("w") as err:
            return subprocess.Popen(
                command,
                cwd=folder,
                stdout=out,
                stderr=err,
                env=environment,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's `&` ignores it
            )

    @property
    def is_running(self):
        return self._popen.poll() is None

    @property
    def pid(self):
        return self._popen.pid

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def json(self):
        return json.loads(self.stdout)

    def send(self, number):
        if self.is_running:
            os.killpg(self._popen.pid, number)

    def wait(self, seconds=300):
        return self._popen.wait(seconds)

    def kill(self):
        self.send(signal.SIGKILL)
        self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Script(Process):
    """A Python script, such as `memetrics` or `dask`. It runs in a fork, which has imported the libraries already.

    It gets a new Python if it is given a variable that counts only before those imports.
    """

    def __init__(self, folder, command, **environment):
        self._needs_new_python = any(name.startswith(("PYTHON", "HF_")) for name in environment)
        super().__init__(folder, command, **environment)

    def _launch(self, folder, command, environment):
        script = str(BIN / command[0])
        if self._needs_new_python:
            return super()._launch(folder, [sys.executable, script, *command[1:]], environment)
        self._out.touch()
        self._err.touch()
        arguments = (folder, [script, *command[1:]], environment, self._out, self._err)
        # As a daemon, one that a failed test leaves behind ends with pytest, which would else wait for it.
        fork = _ForkAsPopen(target=_run_script, args=arguments, daemon=True)
        fork.start()
        wait_for(lambda: not fork.is_alive() or _leads_a_group(fork.pid), pause=0.002)  # signals go to its group
        return fork


class _ForkAsPopen(Fork):
    def poll(self):
        return self.exitcode

    def wait(self, seconds):
        self.join(seconds)
        assert self.exitcode is not None, "gave up waiting"
        return self.exitcode


def _leads_a_group(pid):
    with suppress(ProcessLookupError):
        return os.getpgid(pid) == pid
    return False


def _run_script(folder, command, environment, out, err):
    multiprocessing.current_process().daemon = False  # or it could start no workers
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # blocked if a local cluster started the server
    os.setsid()
    os.chdir(folder)
    os.dup2(os.open(out, os.O_WRONLY), 1)
    os.dup2(os.open(err, os.O_WRONLY), 2)
    os.environ.update(environment)
    dask.config.refresh()
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


class Deployment:
    """A `dask scheduler` and `dask worker`s that can be killed and started again."""

    def __init__(self, folder, workers=2, **environment):
        self.folder, self.environment, self._size = folder, environment, workers
        self.scheduler, self.workers = None, []
        self.restore()

    def start(self, *command, **environment):
        is_script = command[0] in ("dask", "memetrics") or str(command[0]).endswith(".py")
        kind = Script if is_script else Process
        return kind(self.folder, command, **self.environment | environment)

    def add_worker(self, *options, **environment):
        usual = ["--nthreads", 1, "--memory-limit", "6GB", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        self.workers.append(self.start("dask", "worker", self.address, *usual, *options, **environment))
        return self.workers[-1]

    def restore(self):
        """Replaces whatever has died."""
        if not (self.scheduler and self.scheduler.is_running):
            self.stop()
            port = free_ports(1)
            self.address = f"tcp://127.0.0.1:{port}"
            options = ["--host", "127.0.0.1", "--port", port, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            self.scheduler = self.start("dask", "scheduler", *options)
        self.workers = [worker for worker in self.workers if worker.is_running]
        while len(self.workers) < self._size:
            self.add_worker()
        wait_for(lambda: "Scheduler at" in self.scheduler.stderr)
        self.wait_for_workers()

    def wait_for_workers(self):
        wait_for(lambda: all("Registered to" in each.stderr for each in self.workers if each.is_running))

    def stop(self):
        for process in filter(None, [*self.workers, self.scheduler]):
            process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class InThread:
    """For a socketserver that serves from a thread of the test."""

    @contextmanager
    def running(self):
        with self:
            threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield self
            finally:
                self.shutdown()


class FaultyProxy(InThread, socketserver.ThreadingTCPServer):
    """Stands before an S3 server. It can answer a share of requests with errors, or drop them all."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.error_share, self.is_down, self.faults = 0, False, 0
        self.refusal = lambda request: None
        """Given a request's first bytes, returns the status and code to answer it with, if any."""
        self._port, self._random = port, random.Random(0)

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as upstream:
            threading.Thread(target=_relay, args=(upstream, client), daemon=True).start()
            while data := client.recv(2**16):
                is_request = data.startswith((b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /"))
                refusal = self.refusal(data) if is_request else None
                if self.is_down or refusal or (is_request and self._random.random() < self.error_share):
                    self.faults += 1
                    if not self.is_down:
                        client.sendall(_error_reply(*refusal or (503, "SlowDown"), has_body=data[:4] != b"HEAD"))
                    break
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_RDWR)


def _error_reply(status, code, has_body):
    body = f"<Error><Code>{code}</Code><Message>scripted</Message></Error>" if has_body else ""
    if status == 200:  # as a bulk delete reports a key that it kept
        body = f"<DeleteResult>{body}</DeleteResult>"
    return f"HTTP/1.1 {status} Scripted\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def _relay(source, target):
    with suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)
