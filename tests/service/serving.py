"""A real server on a free port, and a small site for the model whose answers can be worked out by hand."""

import threading
import time
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from adapos import Antenna, Site
from adapos_service.server import Server
from adapos_service.settings import Settings

SITE = Site(
    carrier_hz=3.7e9,
    bandwidth_hz=1e8,
    taps=2,
    antennas=(
        Antenna(id="a0", array="north"),
        Antenna(id="a1", array="north"),
        Antenna(id="a2"),
        Antenna(id="a3"),
    ),
)
INFER = "/v2/models/adapos/infer"


@contextmanager
def serving(**settings):
    """An httpx client for a server on a thread. The server itself is its attribute `server`."""
    server = Server(Settings(port=0, **settings))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with httpx.Client(base_url=server.local_url, trust_env=False, timeout=30) as http:
            http.server = server
            http.get("/healthz")
            yield http
    finally:
        server.stop()
        thread.join()


def link(antenna, x=1.0, y=2.0, **more):
    """A link that tells the averaging model "the device is at (x, y)"."""
    return {"antenna": antenna, "re": [x, 0.5], "im": [y, 0.0], **more}


def snapshot(x=1.0, y=2.0, antennas=SITE.ids, **more):
    return {"links": [link(antenna, x, y) for antenna in antennas], **more}


def locate(http, body):
    response = http.post("/v1/locate", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def metric(http, name, **labels):
    """The sum of the series of this name that have these labels."""
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    values = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
    assert values, f"there is no series {name} {labels}"
    return sum(values)


def eventually(condition, seconds=15):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.03)
