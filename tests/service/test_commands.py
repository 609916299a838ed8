"""`adapos serve`, `replay` and `demo`."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pytest

from adapos import Recording
from adapos.simulator import TEST_DRIVE, Setup, record
from tests.cli.averaging_model import run_adapos
from tests.service.serving import SITE, eventually, locate, snapshot


@contextmanager
def serve(*arguments, **variables):
    command = [Path(sys.executable).with_name("adapos"), "serve", *arguments]
    environment = {**os.environ, "ADAPOS_PORT": "0", **variables}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stderr.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as http:
                yield process, http
        finally:
            process.kill()


def test_sigterm_drains_and_the_log_holds_no_key_and_no_sample(averaging, tmp_path):
    variables = {"ADAPOS_API_KEY": "s3cret", "ADAPOS_RECORD": str(tmp_path), "ADAPOS_MODEL": str(averaging)}
    with serve(**variables) as (process, http):
        http.headers["authorization"] = "Bearer s3cret"
        assert http.post("/v1/locate", content='{"links": [765.4321').status_code == 422
        body = json.dumps(snapshot(765.4321)).encode()
        head = b"POST /v1/locate HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer s3cret\r\n"
        with socket.create_connection((http.base_url.host, http.base_url.port)) as begun:
            begun.sendall(head + b"content-length: %d\r\n\r\n%b" % (len(body), body[:9]))
            with http.stream("GET", "/v1/positions/stream") as stream:
                process.send_signal(signal.SIGTERM)
                stream.read()
            begun.sendall(body[9:])
            assert b" 200 " in begun.recv(4096)
        assert process.wait(20) == 0
        assert not re.search("s3cret|765|Traceback", process.stderr.read())
    assert len(Recording.load(tmp_path, SITE)) == 1


def test_what_was_recorded_before_a_kill_can_be_read(tmp_path):
    SITE.save(tmp_path / "site.json")
    with serve("--site", tmp_path / "site.json", "--record", tmp_path / "day1") as (_, http):
        for x in range(1, 6):
            locate(http, snapshot(x))
        eventually(lambda: 'snapshots_total{result="stored"} 5' in http.get("/metrics").text)
        locate(http, snapshot(6))
    assert Recording.load(tmp_path / "day1", SITE).values[:5, 0, 0].real.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["absent.onnx"], "cannot read the model absent.onnx"),
        (["--site", "absent.json"], "absent.json"),
        (["--host", "0.0.0.0"], "ADAPOS_API_KEY"),
        (["--record-keep-newest"], "without --record"),
        (["--max-batch", "0"], "--max-batch"),
        (["--max-body-mb", "nan"], "--max-body-mb"),
    ],
)
def test_a_mistake_at_start_is_named(capsys, arguments, named):
    assert named in run_adapos(capsys, "serve", "--port", 0, *arguments).error


def test_replay_scores_a_shuffled_recording_in_order_of_time(capsys, demo_http, tmp_path):
    record(Setup(), 150, drive=TEST_DRIVE)[np.random.default_rng(0).permutation(150)].save(
        tmp_path / "test.npz"
    )
    ended = run_adapos(capsys, "replay", tmp_path / "test.npz", "--url", demo_http.server.url, "--json")
    summary = json.loads(ended.out)
    assert sum(summary["status"].values()) == summary["snapshots"] == 150
    assert summary["position_error_m"]["mean"] < 1.5
    assert summary["track_error_m"]["mean"] < 1.5


def test_replay_in_real_time_keeps_the_pace(capsys, http, tmp_path):
    recording = Recording(SITE, np.ones((3, 4, 2), np.complex64), np.ones((3, 4), bool))
    recording.save(tmp_path / "timeless.npz")
    replace(recording, time_s=np.array([7.0, 7.5, np.nan])).save(tmp_path / "timed.npz")
    options = ["--url", http.server.url, "--realtime"]
    assert "needs time_s" in run_adapos(capsys, "replay", tmp_path / "timeless.npz", *options).error
    printed = run_adapos(capsys, "replay", tmp_path / "timed.npz", *options).out
    assert float(re.match(r"3 snapshots in (\S+) s: ok 3", printed)[1]) >= 0.5


def test_the_demo_serves_and_drives_until_its_time_is_up():
    command = [Path(sys.executable).with_name("adapos"), "demo", "--port", "0", "--seconds", "0.3"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 0, ended.stderr
    assert re.search(r"16 of 16 antennas +error", ended.stdout)


def test_the_demo_drives_only_a_server_of_its_own_site(capsys, http, demo_http):
    assert "all up" in run_adapos(capsys, "demo", "--url", demo_http.server.url, "--seconds", 0).out
    assert "another site" in run_adapos(capsys, "demo", "--url", http.server.url, "--seconds", 0).error
