"""Batches across requests, and overload."""

import asyncio
import json
import socket
import time

import numpy as np
import pytest

from adapos import Locator, OverloadedError
from adapos.links import Links
from adapos.simulator import Setup, record
from adapos_service.batcher import Batcher
from adapos_service.work import Work
from tests.service.serving import locate, metric, serving, snapshot


def work(snapshots=1, delays=False):
    antenna = np.zeros((snapshots, 1), int)
    links = Links(np.ones((snapshots, 1, 2), np.complex64), antenna, "cir", antenna * 0.0 if delays else None)
    return Work(links, [None] * snapshots, [None] * snapshots)


def run(requests, process=list, **limits):
    """The sizes of the batches, and each request's result. `process` answers work with itself."""
    sizes = []

    def counting(batch):
        sizes.append(sum(len(part.links) for part in batch))
        return process(batch)

    async def ask(batcher, request):
        return await batcher.submit(request)

    async def main():
        batcher = Batcher(counting, **{"max_queue": 1000, "deadline_s": 30, **limits})
        results = await asyncio.gather(*(ask(batcher, each) for each in requests), return_exceptions=True)
        assert batcher.waiting == 0
        return results

    return sizes, asyncio.run(main())


def test_a_lone_request_waits_for_no_timer():
    async def main():
        done = Batcher(list, max_queue=1, deadline_s=30).submit([work()])
        for _ in range(3):
            await asyncio.sleep(0)
        return done.done()

    assert asyncio.run(main())


def test_what_arrives_together_runs_together_if_it_is_of_one_kind():
    requests = [[work()], [work(3), work()], [work(delays=True)], [work(600)]]
    sizes, results = run(requests)
    assert sizes == [5, 1, 256, 256, 88]
    assert all(
        answer is asked for row in range(3) for answer, asked in zip(results[row], requests[row], strict=True)
    )


def test_the_queue_counts_snapshots_and_refuses_the_rest():
    _, results = run([[work(6)], [work(5)], [work(4)]], max_queue=10)
    assert [isinstance(result, OverloadedError) for result in results] == [False, True, False]
    assert run([[work(50)]], max_queue=1)[0] == [50]


def test_a_request_past_its_deadline_is_dropped_unless_it_has_begun():
    def slow(batch):
        time.sleep(0.3)
        return list(batch)

    sizes, results = run([[work(512)], [work()]], slow, deadline_s=0.25)
    assert sizes == [256, 256]
    assert isinstance(results[1], OverloadedError)


def test_the_queue_outlives_a_failed_batch():
    def picky(batch):
        if batch[0].links.delay_s is None:
            raise RuntimeError("no")
        return list(batch)

    _, results = run([[work(600)], [work(delays=True)]], picky)
    assert [isinstance(result, RuntimeError) for result in results] == [True, False]


def post_at_once(http, bodies):
    """Each body on a connection of its own, all sent while the server is held up. Gives heads and bodies."""
    address = http.base_url.host, http.base_url.port
    connections = [socket.create_connection(address) for _ in bodies]
    http.get("/healthz")
    http.server.servers[0].get_loop().call_soon_threadsafe(time.sleep, 0.3)
    for connection, body in zip(connections, map(json.dumps, bodies), strict=True):
        head = (
            f"POST /v1/locate HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {len(body)}"
        )
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
    responses = []
    for connection in connections:
        with connection, connection.makefile() as file:
            head, _, body = file.read().partition("\n\n")
            responses.append((head, json.loads(body)))
    return responses


def test_company_in_a_batch_changes_no_answer(demo_http):
    recording, locator, rng = record(Setup(lost=0), 40), Locator(), np.random.default_rng(0)
    bodies, expected = [], []
    for values in recording.values:
        chosen = rng.permutation(len(values))[: rng.integers(1, len(values) + 1)]
        ids, rows = (
            [locator.site.ids[index] for index in chosen],
            values[chosen] * 10.0 ** rng.integers(-6, 7),
        )
        links = [
            {"antenna": name, "re": row.real.tolist(), "im": row.imag.tolist()}
            for name, row in zip(ids, rows, strict=True)
        ]
        bodies.append({"links": links})
        expected.append(locator.locate(rows, ids))
    batches = metric(demo_http, "adapos_batch_snapshots_count")
    for (_, answer), alone in zip(post_at_once(demo_http, bodies), expected, strict=True):
        assert answer["antennas"]["used"] == alone.antennas.used
        position = answer["position"]
        assert (position["x"], position["y"]) == pytest.approx((alone.position.x, alone.position.y), abs=2e-3)
    assert metric(demo_http, "adapos_batch_snapshots_count") - batches < len(bodies) / 2


def test_overload_is_429_and_the_server_goes_on(averaging):
    with serving(model=averaging, max_queue=4) as http:
        responses = post_at_once(http, [snapshot(row + 1) for row in range(30)])
        refused = [(head, body) for head, body in responses if " 429 " in head]
        assert refused
        assert all("retry-after: 1" in head and "overloaded" in body["error"] for head, body in refused)
        assert all(
            body["position"]["x"] == row + 1 for row, (head, body) in enumerate(responses) if " 200 " in head
        )
        assert metric(http, "adapos_requests_total", code="429") == len(refused)
        assert locate(http, snapshot())["status"] == "ok"
