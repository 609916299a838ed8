"""The manifests as kustomize builds them, and the router's configuration in a real HAProxy."""

import gzip
import json
import os
import re
import shutil
from contextlib import ExitStack
from itertools import count

import httpx
import pytest
import yaml
from kubernetes_validate import validate

from tests.cli.averaging_model import write_model
from tests.programs import ROOT, free_address, output, program, running
from tests.service.serving import SITE, eventually, locate, serving, snapshot

HAPROXY = ROOT / "deploy/kubernetes/haproxy.cfg"
DEVICES = [f"agv {number}" for number in range(24)]


def test_the_manifests_are_valid_and_refer_to_what_exists(tmp_path):
    deploy = shutil.copytree(
        ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns("requirements")
    )
    kustomization = deploy / "kustomization.yaml"
    kustomization.write_text(kustomization.read_text().replace("# components:", "components:"))
    built = output("kubectl", "kustomize", deploy, env={**os.environ, "KUBECONFIG": os.devnull})
    objects = {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(built)}
    for item in objects.values():
        validate(item, "1.32", strict=True)

    pods = {
        name: item["spec"]["template"]
        for (_, name), item in objects.items()
        if "template" in item.get("spec", {})
    }
    assert pods.keys() == {"adapos", "router", "prometheus", "alertmanager", "grafana"}
    for name, pod in pods.items():
        [container] = pod["spec"]["containers"]
        assert objects["Service", name]["spec"]["selector"] == pod["metadata"]["labels"]
        assert {"readinessProbe", "livenessProbe"} <= container.keys()
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert pod["spec"]["enableServiceLinks"] is False
        volumes = pod["spec"].get("volumes", [])
        assert {mount["name"] for mount in container["volumeMounts"]} == {
            volume["name"] for volume in volumes
        }
        assert all(
            ("ConfigMap", volume["configMap"]["name"]) in objects
            for volume in volumes
            if "configMap" in volume
        )
    assert {each["name"] for each in pods["adapos"]["spec"]["containers"][0]["env"]} == {
        "ADAPOS_API_KEY",
        "ADAPOS_MODEL",
    }
    places = HAPROXY.read_text().count("\n    server ")
    assert 1 < objects["StatefulSet", "adapos"]["spec"]["replicas"] <= places


def test_the_router_accepts_its_configuration_as_shipped():
    checked = output("haproxy", "-c", "-V", "-f", HAPROXY, env={"REPLICAS_DOMAIN": "localhost"})
    assert "valid" in checked


@pytest.fixture
def cluster(tmp_path):
    """Three replicas, and two routers in front of them."""
    haproxy, model = program("haproxy"), write_model(tmp_path / "model.onnx", SITE)
    with ExitStack() as stack:
        replicas = [stack.enter_context(serving(model=model)) for _ in range(3)]
        addresses = iter([replica.base_url.netloc.decode() for replica in replicas])
        shipped = HAPROXY.read_text()
        local = re.sub(r'"adapos-\d.*"', lambda _: next(addresses, "127.0.0.1:1 disabled"), shipped)
        local = local.replace(" resolvers cluster", "")
        local = re.sub(r"(?s)resolvers cluster.*?\n\n", "", local)
        routers = []
        for number in range(2):
            address, path = free_address(), tmp_path / f"{number}.cfg"
            path.write_text(local.replace("bind :8000", f"bind {address}"))
            routers.append(
                stack.enter_context(running([haproxy, "-db", "-f", path], address, "/router/readyz"))
            )
        yield routers, replicas


def devices_of(replica):
    return {fix["device"] for fix in replica.get("/v1/positions").json()["positions"]}


def test_each_device_stays_on_one_replica_however_it_is_sent(cluster):
    (first, second), replicas = cluster
    times_s = count()
    for device in DEVICES:
        single, batched, packed, long = (
            snapshot(1 + step, device=device, time_s=next(times_s)) for step in range(4)
        )
        locate(first, single)
        second.post("/v1/locate/batch", json={"snapshots": [batched]}).raise_for_status()
        first.post(
            "/v1/locate",
            params={"device": device},
            content=gzip.compress(json.dumps(packed).encode()),
            headers={"content-encoding": "gzip"},
        ).raise_for_status()
        beyond_the_buffer = json.dumps({"device": device, **long}).replace(
            '"links"', " " * 300_000 + '"links"'
        )
        second.post("/v1/locate", content=beyond_the_buffer).raise_for_status()
    held = [devices_of(replica) for replica in replicas]
    assert sorted(device for own in held for device in own) == sorted(DEVICES)
    assert all(held)
    assert locate(first, snapshot(device=None))["status"] == "ok"


def test_when_a_replica_stops_no_request_fails_and_only_its_devices_move(cluster):
    (router, _), (leaving, *staying) = cluster
    for device in DEVICES:
        locate(router, snapshot(device=device))
    moving, before = devices_of(leaving), [devices_of(replica) for replica in staying]
    leaving.server.stop()
    eventually(lambda: refuses(leaving))
    for device in DEVICES:
        locate(router, snapshot(device=device))
    assert moving
    assert {
        device for replica, own in zip(staying, before, strict=True) for device in devices_of(replica) - own
    } == moving


def refuses(replica):
    try:
        replica.get("/healthz")
    except httpx.ConnectError:
        return True
    except httpx.TransportError:  # it closed this connection as it stopped
        pass
    return False
