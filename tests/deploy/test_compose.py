"""The Compose file as Compose itself reads it, the secrets that it needs, and the image's lock files."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.programs import ROOT, output, program

BARE = {"PATH": os.environ["PATH"]}


@pytest.fixture
def checkout(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns("requirements"))
    return tmp_path


def services(checkout, *settings, profiles=("demo", "train")):
    output("sh", checkout / "deploy/make-secrets")
    with (checkout / ".env").open("a") as file:
        print(*settings, sep="\n", file=file)
    variables = {**BARE, "HOME": str(checkout), "COMPOSE_PROFILES": ",".join(profiles)}
    return json.loads(output("docker-compose", "config", "--format", "json", cwd=checkout, env=variables))[
        "services"
    ]


def test_nothing_starts_without_secrets(checkout):
    ended = subprocess.run(
        [program("docker-compose"), "config"],
        cwd=checkout,
        env=BARE,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ended.returncode != 0
    assert "run deploy/make-secrets first" in ended.stderr


def test_secrets_are_random_private_and_never_replaced(checkout):
    printed = output("sh", checkout / "deploy/make-secrets")
    written = (checkout / ".env").read_text()
    secrets = set(re.findall(r"=([0-9a-f]{48})\n", written))
    assert len(secrets) == 2
    assert not any(secret in printed for secret in secrets)
    assert (checkout / ".env").stat().st_mode & 0o077 == 0
    assert subprocess.run([checkout / "deploy/make-secrets"], capture_output=True, timeout=60).returncode == 1
    assert (checkout / ".env").read_text() == written


def test_every_service_is_pinned_limited_and_on_loopback(checkout):
    found = services(checkout)
    for name, service in found.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert float(service["cpus"]) > 0
        assert int(service["mem_limit"]) > 0
        assert service["restart"] == ("no" if name == "train" else "unless-stopped")
        for volume in service.get("volumes", ()):
            assert volume["type"] == "volume" or Path(volume["source"]).exists(), volume
    published = {
        name: port["host_ip"] for name, service in found.items() for port in service.get("ports", ())
    }
    assert published == {"adapos": "127.0.0.1", "grafana": "127.0.0.1"}
    owner = (checkout / "data/recordings").stat()
    assert found["adapos"]["user"] == found["train"]["user"] == f"{owner.st_uid}:{owner.st_gid}"
    assert owner.st_uid != 0


def test_settings_reach_their_services(checkout):
    settings = ["ADAPOS_MODEL=model.onnx", "ALERT_WEBHOOK=http://127.0.0.1:9/hook", "ADAPOS_BIND=0.0.0.0"]
    found = services(checkout, *settings, profiles=())
    assert found.keys() == {"adapos", "prometheus", "alertmanager", "grafana"}
    given = {name: value for name, value in found["adapos"]["environment"].items() if value is not None}
    assert given.keys() == {"ADAPOS_API_KEY", "ADAPOS_MODEL"}
    assert found["alertmanager"]["environment"]["ALERT_WEBHOOK"] == "http://127.0.0.1:9/hook"
    assert [found[name]["ports"][0]["host_ip"] for name in ("adapos", "grafana")] == ["0.0.0.0", "127.0.0.1"]


@pytest.mark.parametrize("lock", ["serve", "train"])
def test_the_lock_file_covers_the_project(lock):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / f"deploy/requirements/{lock}.txt").read_text()))
    assert "torch" not in pins
    pins["torch"] = re.search(r"torch==(\S+)", (ROOT / "Dockerfile").read_text())[1]
    for needed in map(Requirement, project["dependencies"] + project["optional-dependencies"].get(lock, [])):
        pin = pins.get(canonicalize_name(needed.name))
        assert pin, f"{needed} is not locked: run deploy/requirements/update"
        assert pin in needed.specifier, f"{needed} is locked at {pin}: run deploy/requirements/update"
