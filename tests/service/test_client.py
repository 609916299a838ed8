"""`Client` and `Locator` take the same arguments and give the same answers."""

from dataclasses import replace

import numpy as np
import pytest

from adapos import Client, InputError, Locator, ServerError
from adapos.errors import LimitError
from tests.service.serving import serving

VALUES = np.array([[1 + 2j, 1], [3 + 4j, 1], [np.nan, 1], [0, 0]])


@pytest.fixture(scope="module")
def client(http):
    with Client(http.server.url) as client:
        yield client


@pytest.fixture(params=["locator", "client"])
def either(request, client, averaging):
    return client if request.param == "client" else Locator(averaging)


@pytest.mark.parametrize(
    ("values", "antennas", "rejected"),
    [
        (VALUES, None, {"a2": "non_finite", "a3": "silent"}),
        (VALUES[:2], np.array(["a3", "zz"]), {"zz": "unknown"}),
        ([VALUES[0], np.ones(5)], ["a1", "a0"], {"a0": "wrong_length"}),
        ([[1e300, 1], [1, 2]], ["a1", "a0"], {"a1": "non_finite"}),
        ([], [], {}),
    ],
)
def test_the_same_fix(client, averaging, values, antennas, rejected):
    fix = Locator(averaging).locate(values, antennas)
    assert fix.antennas.rejected == rejected
    assert client.locate(values, antennas) == fix


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": VALUES[:2], "antennas": ["a0", "a0"]}, "twice"),
        ({"values": VALUES[:2], "antennas": ["x", "y"]}, "none of these"),
        ({"values": np.ones((4, 3))}, "wrong length"),
        ({"values": VALUES[:3]}, r"expected complex \[4, taps\]"),
        ({"values": np.ones((4, 2, 2))}, "expected complex"),
        ({"values": 5}, "values"),
        ({"values": VALUES, "delay_s": [0]}, "delay_s"),
        ({"values": VALUES, "domain": "cfr"}, "subcarriers_hz"),
        ({"values": VALUES, "domain": "time"}, "domain"),
    ],
)
def test_the_same_errors(either, arguments, message):
    with pytest.raises(InputError, match=message):
        either.locate(**arguments)


def test_a_batch_is_its_snapshots_one_by_one(either):
    rng = np.random.default_rng(0)
    values, mask = rng.integers(1, 99, (700, 3, 2)) * (1 + 1j), rng.random((700, 3)) < 0.6
    ids = np.array(["a3", "a0", "a1"])
    fixes = either.locate_batch(values, ids, mask=mask)
    assert len(fixes) == 700
    assert fixes[::35] == [either.locate(values[row, mask[row]], ids[mask[row]]) for row in range(0, 700, 35)]
    assert either.locate_batch(values[:0], ids) == []
    with pytest.raises(InputError, match="mask"):
        either.locate_batch(values, ids, mask=mask[1:])
    with pytest.raises(InputError, match="snapshot 1: antenna"):
        either.locate_batch(values[:2], ["a0", "x", "y"], mask=[[1, 1, 1], [0, 1, 1]])


@pytest.mark.parametrize("ids", [["a3", "a0", "a1"], ["a3", "zz", "a1"]])
def test_a_masked_link_is_never_read_and_a_bad_one_is_named(either, ids):
    values = np.stack([VALUES[:3], VALUES[:3], 1e300 * VALUES[[1, 1, 0]]])
    values[2, 0] = 1
    mask = np.array([[1, 1, 0], [1, 0, 1], [1, 1, 1]], bool)
    singly = [either.locate(row[kept], np.array(ids)[kept]) for row, kept in zip(values, mask, strict=True)]
    assert either.locate_batch(values, ids, mask=mask) == singly
    assert [fix.antennas.rejected.get("a1") for fix in singly] == [None, "non_finite", "non_finite"]
    with pytest.raises(InputError, match="arrays of numbers"):
        either.locate_batch([[["x"]]], ["a0"])


def test_a_device_and_times_add_tracks(client):
    values = np.arange(1, 4)[:, None, None] * np.ones((3, 4, 2))
    tracked = client.locate_batch(values, device="fork-lift", time_s=np.arange(3))
    assert tracked[-1].track.vx > 0
    assert [replace(fix, track=None) for fix in tracked] == client.locate_batch(values)


def test_limits_keys_and_absent_servers(client, averaging):
    with pytest.raises(LimitError):
        client.locate(np.ones((1025, 2)), range(1025))
    with serving(model=averaging, api_key="k") as http:
        with Client(http.server.url) as without, pytest.raises(ServerError, match="API key"):
            without.model()
        with Client(http.server.url, api_key="k") as keyed:
            assert keyed.antennas()["antennas"][0]["id"] == "a0"
    with Client(http.server.url) as late, pytest.raises(ServerError, match="cannot reach"):
        late.model()
