"""Real servers on loopback, for tests and benchmarks."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).parents[2]
SCRIPTS = Path(sys.executable).parent


class Server(NamedTuple):
    url: str
    port: int
    process: subprocess.Popen
    log: Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def listening(command, port, path="", **options):
    """Run a command until the block ends, entering it once the port answers."""
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=output, **options)
        try:
            deadline = time.monotonic() + 120
            while not _answers(port):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, "the server never listened"
                time.sleep(0.05)
            yield Server(f"http://localhost:{port}{path}", port, process, log)
        finally:
            process.kill()
            process.wait()


def panel_serve(*arguments, flags=(), **options):
    port = free_port()
    command = [SCRIPTS / "panel", "serve", "app", "--port", port, *flags, "--args", *arguments]
    return listening(command, port, "/app", cwd=REPOSITORY, **options)


def fleetlens_serve(*arguments, port=None, **options):
    port = port or free_port()
    return listening([SCRIPTS / "fleetlens", "serve", "--port", port, *arguments], port, "/", **options)


def _answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False
