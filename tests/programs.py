"""Finds and runs outside programs, which .ci/install-tools installs."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.service.serving import eventually

ROOT = Path(__file__).parents[1]


def program(name):
    """Its path. Without it the test is skipped, except in CI."""
    if path := shutil.which(name):
        return path
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{name} is not on PATH: run .ci/install-tools, and add .ci/tools/bin to PATH")


def output(name, *arguments, **options):
    """What a program prints when it succeeds."""
    ended = subprocess.run([program(name), *arguments], capture_output=True, text=True, timeout=60, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def mosquitto(folder):
    """The address of an MQTT broker, once it listens."""
    address = free_address()
    host, port = address.split(":")
    (folder / "mosquitto.conf").write_text(f"listener {port} {host}\nallow_anonymous true\nlog_dest none\n")

    def listening():
        assert process.poll() is None, "mosquitto has ended"
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    with subprocess.Popen([program("mosquitto"), "-c", folder / "mosquitto.conf"]) as process:
        try:
            eventually(listening)
            yield address
        finally:
            process.kill()


@contextmanager
def running(command, address, ready_path, **variables):
    """An httpx client for a program that serves at `address`, once it is ready."""

    def ready():
        assert process.poll() is None, f"{command[0]} has ended"
        try:
            return http.get(ready_path).is_success
        except httpx.TransportError:
            return False

    with (
        subprocess.Popen(command, env={"PATH": os.environ["PATH"], **variables}) as process,
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30) as http,
    ):
        try:
            eventually(ready, 30)
            yield http
        finally:
            process.kill()
