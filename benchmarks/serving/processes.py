"""Servers on one core and load on another, all on loopback. Linux only."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import httpx

ROOT = Path(__file__).parents[2]
LOAD_CORE, SERVER_CORE = sorted(os.sched_getaffinity(0))[-2:]
_START_S = 60


@dataclass(frozen=True)
class Load:
    """What one run of load measured."""

    per_s: float  # requests
    p50_ms: float
    p99_ms: float
    failed: int


@dataclass(frozen=True)
class Running:
    """A server that has said it is ready."""

    pid: int
    port: int
    ready_s: float  # from its start

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def resident_mb(self) -> float:
        (kilobytes,) = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        return int(kilobytes) * 1024 / 1e6

    def cpu_s(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(command: Sequence[str], port: int, ready_path: str, model: Path) -> Iterator[Running]:
    """Run a server, with all the processes that it starts, on the server's core."""
    environment = {**os.environ, "MODEL": str(model), "PYTHONPATH": str(ROOT)}
    with TemporaryFile() as log, TemporaryDirectory() as scratch, httpx.Client(trust_env=False) as http:
        start_s = time.monotonic()
        process = subprocess.Popen(
            _on(SERVER_CORE, command),
            env=environment,
            cwd=scratch,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            while process.poll() is None and time.monotonic() < start_s + _START_S:
                with suppress(httpx.TransportError):
                    if http.get(f"http://127.0.0.1:{port}{ready_path}").is_success:
                        break
                time.sleep(0.02)
            else:
                log.seek(0)
                raise RuntimeError(f"{' '.join(command)} did not start:\n{log.read().decode()}")
            yield Running(process.pid, port, time.monotonic() - start_s)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def load(
    port: int, requests: Sequence[bytes], connections: int, seconds: int, grpc_python: Path | None = None
) -> Load:
    """Send whole HTTP `requests` in turn, with wrk, or as gRPC with the Python of MLServer's venv."""
    with TemporaryDirectory() as folder:
        for number, request in enumerate(requests):
            Path(folder, str(number)).write_bytes(request)
        script = str(Path(__file__).with_name("post.lua"))
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "-s",
            script,
            f"http://127.0.0.1:{port}",
        ]
        command += ["--", folder, str(len(requests))]
        if grpc_python:
            command = [str(grpc_python), "-m", "benchmarks.serving.peers.grpc_load"]
            command += [str(port), folder, str(connections), str(seconds)]
        printed = subprocess.run(_on(LOAD_CORE, command), cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    measured = Load(**json.loads(printed.splitlines()[-1]))
    if measured.failed:
        raise RuntimeError(f"{measured.failed} requests to port {port} failed")
    return measured


def _on(core: int, command: Sequence[str]) -> list[str]:
    return ["taskset", "-c", str(core), *command]
