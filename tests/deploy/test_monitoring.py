"""A staged outage on two real replicas, seen through a real Prometheus and Alertmanager."""

import json
import math
import queue
import re
import shutil
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from types import SimpleNamespace

import pytest
import yaml

from deploy.grafana import dashboard
from tests.cli.averaging_model import write_model
from tests.programs import ROOT, free_address, output, program, running
from tests.service.serving import SITE, eventually, link, locate, metric, serving, snapshot

PROMETHEUS = ROOT / "deploy/prometheus"
KEY = "the-key"
PANELS = {
    panel["title"]: panel for panel in json.loads(dashboard.PATH.read_text())["panels"] if "targets" in panel
}


@contextmanager
def webhook():
    """Its URL, and a queue of what was posted to it."""
    posts = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put((self.path, json.loads(self.rfile.read(int(self.headers["content-length"])))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", posts
        finally:
            server.shutdown()


def alertmanager(folder, **variables):
    program("alertmanager")
    address = free_address()
    command = [
        ROOT / "deploy/alertmanager/start",
        f"--web.listen-address={address}",
        f"--storage.path={folder}",
    ]
    return running(command, address, "/-/ready", TMPDIR=str(folder), **variables)


def local_configuration(folder, replicas, alerts_to):
    """The shipped files, with addresses on this machine, a quicker pace, and alerts that do not wait."""
    shutil.copy(PROMETHEUS / "site.yml", folder)
    (folder / "alerts.yml").write_text(
        re.sub(r"for: \w+", "for: 0s", (PROMETHEUS / "alerts.yml").read_text())
    )
    (folder / "key").write_text(KEY)
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alerts_to]}]
    [job] = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": replicas}]
    job["authorization"]["credentials_file"] = str(folder / "key")
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return folder / "prometheus.yml"


@contextmanager
def traffic(first, second):
    """The array north is dead. The first replica's device has lost a2 too, and 1 in 4 of its fixes is odd."""
    stop = threading.Event()

    def post():
        for step in count():
            broken = {"links": [link("a0", None), link("a3", 1.0 if step % 4 else 5000.0)]}
            locate(first, broken)
            locate(second, snapshot(antennas=["a2", "a3"]))
            if stop.wait(0.1):
                return

    thread = threading.Thread(target=post)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def address_of(http):
    return http.base_url.netloc.decode()


def query(prometheus, expression):
    """[(labels, value)] now, with Grafana's variable filled in, and the past brought within reach."""
    expression = expression.replace("$__rate_interval", "10s").replace("offset 1w", "offset 500ms")
    answer = prometheus.get("/api/v1/query", params={"query": expression}).json()
    assert answer["status"] == "success", answer
    return [(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]]


def shown(prometheus, title):
    """What a panel shows, by legend."""
    return {
        re.sub(r"{{(\w+)}}", lambda name, own=labels: own.get(name[1], ""), target["legendFormat"]): value
        for target in PANELS[title]["targets"]
        for labels, value in query(prometheus, target["expr"])
    }


@pytest.fixture(scope="module")
def outage(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("monitoring"), free_address()
    command = [program("prometheus"), f"--web.listen-address={address}", f"--storage.tsdb.path={folder}/tsdb"]
    with ExitStack() as stack:
        models = [write_model(folder / f"{name}.onnx", SITE) for name in ("first", "second")]
        replicas = [stack.enter_context(serving(model=model, api_key=KEY)) for model in models]
        for replica in replicas:
            replica.headers["authorization"] = f"Bearer {KEY}"
            locate(replica, snapshot())
        replicas[1].post("/v1/antennas/a1/disable").raise_for_status()
        began_s = time.time()
        models[0].write_bytes(b"half a model")
        stack.enter_context(traffic(*replicas))
        url, posts = stack.enter_context(webhook())
        manager = stack.enter_context(alertmanager(folder, ALERT_WEBHOOK=f"{url}/hook?it's=a&b"))
        config = local_configuration(folder, [*map(address_of, replicas)], address_of(manager))
        prometheus = stack.enter_context(running([*command, f"--config.file={config}"], address, "/-/ready"))
        eventually(
            lambda: query(
                prometheus, 'min(count_over_time(up[1m])) > 4 and on () ALERTS{alertname="ArrayDown"}'
            ),
            40,
        )
        yield SimpleNamespace(prometheus=prometheus, replicas=replicas, posts=posts, began_s=began_s)


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_the_panel_has_finite_data(outage, title):
    for target in PANELS[title]["targets"]:
        values = [value for _, value in query(outage.prometheus, target["expr"])]
        assert values, target["expr"]
        assert all(map(math.isfinite, values)), target["expr"]


def test_the_panels_tell_the_outage_although_the_replicas_disagree(outage):
    prometheus = outage.prometheus
    assert [metric(replica, "adapos_antenna_up", antenna="a2") for replica in outage.replicas] == [0, 1]
    assert shown(prometheus, "Antennas") == {"a0 (north)": 0, "a1 (north)": 0, "a2 (a2)": 1, "a3 (a3)": 1}
    assert shown(prometheus, "Arrays") == {"north": 0, "a2": 1, "a3": 1}
    began_ms = pytest.approx(1000 * outage.began_s, abs=2000)
    assert shown(prometheus, "Down since") == {"a0 (north)": began_ms, "a1 (north)": began_ms}
    assert shown(prometheus, "Availability") == pytest.approx(
        {"a0": 0, "a1": 0, "a2": 0.5, "a3": 1}, abs=0.15
    )
    assert shown(prometheus, "Rejected links").keys() == {"a0 non_finite", "unknown"}
    used = {"used, mean": 1.5, "up": 2, "installed": 4}
    assert shown(prometheus, "Antennas behind a fix") == pytest.approx(used, abs=0.15)
    assert shown(prometheus, "Left out") == {"a1 (north) disabled": 1}
    assert shown(prometheus, "Servers up") == {"Servers up": 2}
    assert shown(prometheus, "Unreliable fixes")["unreliable"] == pytest.approx(1 / 8, abs=0.08)
    assert shown(prometheus, "Usable fixes")["Usable fixes"] == pytest.approx(7 / 8, abs=0.08)
    assert shown(prometheus, "Replicas by model")["refusing the new file"] == 1


def test_the_alerts_reach_the_webhook(outage):
    received = {}
    while not {"ArrayDown", "TooFewAntennas", "ModelSwapFailed"} <= received.keys():
        path, post = outage.posts.get(timeout=30)
        received[post["groupLabels"]["alertname"]] = post["alerts"]
        assert path == "/hook?it's=a&b"
    assert [alert["labels"]["array"] for alert in received["ArrayDown"]] == ["north"]
    assert [alert["labels"]["instance"] for alert in received["ModelSwapFailed"]] == [
        address_of(outage.replicas[0])
    ]


def test_alertmanager_starts_with_no_webhook(tmp_path):
    with alertmanager(tmp_path) as manager:
        assert "webhook_configs" not in manager.get("/api/v2/status").json()["config"]["original"]


def test_the_rules_pass_their_own_tests():
    assert "SUCCESS" in output("promtool", "test", "rules", PROMETHEUS / "rules.test.yml")
    assert "SUCCESS" in output("promtool", "check", "config", "--syntax-only", PROMETHEUS / "prometheus.yml")


def test_each_alert_is_tested_and_has_its_runbook_entry():
    [group] = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
    cases = yaml.safe_load((PROMETHEUS / "rules.test.yml").read_text())["tests"]
    checks = [check for case in cases for check in case.get("alert_rule_test", ())]
    for rule in group["rules"]:
        name = rule["alert"]
        assert {"exp_alerts" in check for check in checks if check["alertname"] == name} == {True, False}, (
            name
        )
        page, anchor = rule["annotations"]["runbook"].split("#")
        assert anchor == name.lower()
        assert f"\n## {name}\n" in (ROOT / page).read_text()


def test_the_dashboard_file_is_what_its_source_builds():
    assert dashboard.PATH.read_text() == dashboard.dashboard_json(), "run python -m deploy.grafana.dashboard"
