"""Who may ask, and how much."""

import gzip
import json
import socket

import pytest

from adapos import InputError
from adapos_service.server import Server
from adapos_service.settings import Settings
from adapos_service.web.guard import Guard
from adapos_service.web.replies import RefusedError
from tests.service.serving import INFER, eventually, link, locate, serving, snapshot

DATA = ["/v1/model", "/v1/antennas", "/v1/positions", "/v1/positions/stream", "/metrics", "/v2"]


def test_another_address_than_loopback_needs_a_key():
    with pytest.raises(InputError, match="ADAPOS_API_KEY"):
        Server(Settings(host="0.0.0.0", port=0, api_key=""))


def test_a_port_in_use_is_named(http):
    with pytest.raises(InputError, match=f"port {http.base_url.port}.*in use"):
        Server(Settings(port=http.base_url.port))


def test_data_needs_the_key_and_pages_and_probes_do_not(averaging):
    with serving(model=averaging, api_key="open sesame") as http:
        for wrong in ("", "Bearer", "Bearer open", "Basic open sesame", "open sesame"):
            http.headers["authorization"] = wrong
            responses = [*map(http.get, DATA), *map(http.post, ["/v1/locate", "/v1/locate/batch", INFER])]
            assert {(each.status_code, each.headers["www-authenticate"]) for each in responses} == {
                (401, "Bearer")
            }
        for path in ("/healthz", "/readyz", "/docs", "/openapi.json"):
            assert http.get(path).status_code == 200
        assert http.get("/static/%2e%2e/v1/positions").status_code == 404
        http.headers["authorization"] = "bearer open sesame"
        assert locate(http, snapshot())["status"] == "ok"


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example"},
        {"host": "localhost.rebound.example:8000", "origin": "http://localhost.rebound.example:8000"},
        {"host": "["},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_pages_of_other_sites_can_neither_read_nor_post(http, headers):
    for response in (http.get("/v1/positions", headers=headers), http.post("/v1/locate", headers=headers)):
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:8000"])
def test_the_servers_own_pages_can(http, host):
    headers = {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
    assert http.post("/v1/locate", json=snapshot(), headers=headers).status_code == 200


def test_names_beyond_loopback():
    named = {b"host": b"adapos:8000", b"authorization": b"Bearer k"}
    Guard(Settings(api_key="k"), "0.0.0.0").check("/metrics", named)
    listed = Guard(Settings(api_key="k", allow_host=("map.example",)), "0.0.0.0")
    listed.check("/metrics", named | {b"host": b"127.0.0.1:8000", b"origin": b"https://map.example"})
    with pytest.raises(RefusedError, match="--allow-host"):
        listed.check("/metrics", named)


def test_size_limits(http):
    large = b" " * 200_001
    for response in (
        http.post("/v1/locate", content=large),
        http.post("/v1/locate", content=iter([large[:150_000], large[150_000:]])),
        http.post("/v1/locate", content=gzip.compress(large * 200), headers={"content-encoding": "gzip"}),
        http.post("/v1/locate", json={"links": [link(f"x{number}") for number in range(1025)]}),
        http.post("/v1/locate/batch", json={"snapshots": [{"links": []}] * 301}),
    ):
        assert response.status_code == 413
        assert "limit" in response.json()["error"]


def test_compressed_bodies(http):
    def status(content, encoding):
        return http.post("/v1/locate", content=content, headers={"content-encoding": encoding}).status_code

    packed = gzip.compress(json.dumps(snapshot()).encode())
    assert [status(packed, "gzip"), status(packed[:-4], "gzip"), status(b"{}", "gzip")] == [200, 422, 422]
    assert status(packed, "br") == 415


def test_unfinished_uploads_hold_bounded_memory_and_give_it_back(http):
    def status():
        return http.post("/v1/locate", content=json.dumps(snapshot()) + " " * 10_000).status_code

    def stall_one_more():
        """Four fill the budget, unless one's last bytes meet a probe's, and it is refused in their place."""
        stalled.append(socket.create_connection((http.base_url.host, http.base_url.port)))
        head = b"POST /v1/locate HTTP/1.1\r\nhost: localhost\r\ncontent-length: 200000\r\n\r\n"
        stalled[-1].sendall(head + b" " * 199_000)
        http.get("/healthz")
        return status()

    stalled = []
    eventually(lambda: stall_one_more() == 429)
    assert 4 <= len(stalled) < 12
    assert http.get("/readyz").status_code == http.get("/metrics").status_code == 200
    for connection in stalled:
        connection.close()
    eventually(lambda: status() == 200)
