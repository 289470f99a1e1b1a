"""A terminal sends Ctrl-C to the command and to the workers that it started."""

import os
import random
import signal
import time

import pytest

from tests.support.servers import Process, wait_for

# Stops the process that imports a module, as a slow disk would, and says so.
PAUSE = """
import os, sys, time

class Pause:
    def find_spec(self, name, *_):
        if name == {module!r} and ("--multiprocessing-fork" in sys.orig_argv) == {in_worker}:
            sys.meta_path.remove(self)
            try:
                print("paused", file=sys.stderr, flush=True)
                time.sleep(2)
            except KeyboardInterrupt:
                {reaction}

sys.meta_path.insert(0, Pause())
"""
MOMENTS = {
    "at the start": ("typer", False, "raise"),
    "in a library that makes it another error": ("pyarrow", False, "raise ImportError('failed to import')"),
    "while the workers start": ("distributed", True, "raise"),
}


def start(memes, tmp_path, **environment):
    command = ["memetrics", "filter", "--min-captions", 0, "--workers", 1, "-w", memes.url]
    return Process(tmp_path, command, **environment)


@pytest.mark.parametrize("moment", MOMENTS)
def test_ctrl_c_gives_one_sentence(moment, memes, tmp_path):
    module, in_worker, reaction = MOMENTS[moment]
    (tmp_path / "sitecustomize.py").write_text(PAUSE.format(module=module, in_worker=in_worker, reaction=reaction))
    with start(memes, tmp_path, PYTHONPATH=f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}") as command:
        wait_for(lambda: "paused" in command.stderr)
        command.send(signal.SIGINT)
        assert command.wait() == 1
        assert "Error: Interrupted" in command.stderr
        assert "Traceback" not in command.stderr


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(30))
def test_ctrl_c_at_any_moment_and_twice(seed, memes, tmp_path):
    rng = random.Random(seed)
    with start(memes, tmp_path) as command:
        for pause in [rng.uniform(0.3, 7), *[rng.uniform(0, 0.5)] * (seed % 2)]:
            time.sleep(pause)
            command.send(signal.SIGINT)
        assert command.wait(60) in (0, 1, -signal.SIGINT)
        assert "Traceback" not in command.stderr
