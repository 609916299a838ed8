"""Calls a running server, with the arguments and answers of `Locator`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
import orjson
from numpy.typing import ArrayLike

from adapos.arrays import Complexes, Floats
from adapos.errors import AdaPosError, InputError, LimitError, OverloadedError, ServerError
from adapos.fix import Fix
from adapos.site import Domain, Site
from adapos.snapshot import Batch, LinkValues, link_arrays

_ERRORS: dict[int, type[AdaPosError]] = {413: LimitError, 422: InputError, 429: OverloadedError}
_BYTES_A_REQUEST = 2_000_000
"""A batch is sent in pieces of this size at most, so that other clients get their turns."""


class Client:
    """A connection to `adapos serve`. Threads may share it.

    A wrong request raises `InputError`, a busy server `OverloadedError`, and all else `ServerError`.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", *, api_key: str | None = None, timeout_s: float = 30.0
    ) -> None:
        import httpx  # here, because it would add a fifth to the time of `import adapos`

        self.url = url
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={"authorization": f"Bearer {api_key}"} if api_key else None,
                timeout=timeout_s,
                mounts={"all://127.0.0.1": None, "all://localhost": None},  # never through a proxy
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise InputError(f"url or api_key: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    @cached_property
    def site(self) -> Site:
        """The server's site. It stays the same when the model is replaced."""
        return Site.model_validate(self.model()["site"])

    def model(self) -> dict[str, Any]:
        """The served model's id, site, frame and accuracy, as `/v1/model` gives them."""
        return self._call("/v1/model")

    def antennas(self) -> dict[str, Any]:
        """The health of the antennas and arrays, as `/v1/antennas` gives it."""
        return self._call("/v1/antennas")

    def locate(
        self,
        values: LinkValues,
        antennas: Sequence[str] | None = None,
        *,
        delay_s: ArrayLike | None = None,
        domain: Domain | None = None,
        device: str | None = None,
        time_s: float | None = None,
    ) -> Fix:
        """As `Locator.locate`. With `device` and `time_s`, the answer has a track too."""
        ids = self.site.ids if antennas is None else antennas
        rows, delays = link_arrays(values, len(ids), delay_s)
        body = _encode(rows, list(map(str, ids)), delays, domain, device, time_s)
        return msgspec.convert(self._call("/v1/locate", body), Fix)

    def locate_batch(
        self,
        values: ArrayLike,
        antennas: Sequence[str] | None = None,
        *,
        mask: ArrayLike | None = None,
        delay_s: ArrayLike | None = None,
        domain: Domain | None = None,
        device: str | Sequence[str] | ArrayLike | None = None,
        time_s: ArrayLike | None = None,
    ) -> list[Fix]:
        """As `Locator.locate_batch`. `device` and `time_s` are one for all, or one for each snapshot."""
        rows = list(Batch.of(values, self.site.ids if antennas is None else antennas, mask, delay_s))
        devices, times_s = _for_each("device", device, len(rows)), _for_each("time_s", time_s, len(rows))
        snapshots = (
            _encode(*row, domain, name, at_s) for row, name, at_s in zip(rows, devices, times_s, strict=True)
        )
        fixes: list[Fix] = []
        for piece in self._pieces(snapshots):
            for result in self._call("/v1/locate/batch", b'{"snapshots":[%b]}' % b",".join(piece))["results"]:
                if "error" in result:
                    raise InputError(f"snapshot {len(fixes)}: {result['error']}")
                fixes.append(msgspec.convert(result, Fix))
        return fixes

    @cached_property
    def _limits(self) -> dict[str, int]:
        return dict(self.model()["limits"])

    def _pieces(self, snapshots: Iterator[bytes]) -> Iterator[list[bytes]]:
        most_bytes = min(_BYTES_A_REQUEST, self._limits["body_bytes"] // 2)
        piece: list[bytes] = []
        size_bytes = 0
        for snapshot in snapshots:
            if piece and (
                size_bytes + len(snapshot) > most_bytes or len(piece) == self._limits["batch_snapshots"]
            ):
                yield piece
                piece, size_bytes = [], 0
            piece.append(snapshot)
            size_bytes += len(snapshot)
        if piece:
            yield piece

    def _call(self, path: str, body: bytes | None = None) -> dict[str, Any]:
        import httpx

        try:
            if body is None:
                response = self._http.get(path)
            else:
                response = self._http.post(path, content=body, headers={"content-type": "application/json"})
        except httpx.LocalProtocolError as error:  # its message would repeat the key
            raise InputError("api_key: it holds a character that a header cannot") from error
        except httpx.HTTPError as error:
            raise ServerError(f"cannot reach {self.url}: {error}") from error
        try:
            answer = msgspec.json.decode(response.content, type=dict[str, Any])
            if response.status_code == 200:
                return answer
            message = answer["error"]
        except (msgspec.DecodeError, KeyError) as error:
            raise ServerError(f"{self.url} is not an adapos server (HTTP {response.status_code})") from error
        raise _ERRORS.get(response.status_code, ServerError)(message)


def _encode(
    rows: Complexes | list[Complexes],
    ids: Sequence[str],
    delays: Floats | None,
    domain: Domain | None,
    device: str | None,
    time_s: float | None,
) -> bytes:
    """One snapshot as JSON. Numbers that are not finite become null, which the server reads as such.

    orjson writes float32 arrays as they are, in half the digits that Python's floats would take.
    """
    if isinstance(rows, list):
        real, imag = [row.real.copy() for row in rows], [row.imag.copy() for row in rows]
    else:
        real, imag = list(rows.real.copy()), list(rows.imag.copy())
    links = [{"antenna": name, "re": re, "im": im} for name, re, im in zip(ids, real, imag, strict=True)]
    if delays is not None:
        for link, start_s in zip(links, delays.tolist(), strict=True):
            link["delay_s"] = start_s
    who = {
        "device": None if device is None else str(device),
        "time_s": None if time_s is None else float(time_s),
    }
    return orjson.dumps({**who, "domain": domain, "links": links}, option=orjson.OPT_SERIALIZE_NUMPY)


def _for_each(key: str, given: ArrayLike | None, count: int) -> list[Any]:
    try:
        return list(np.broadcast_to(np.asarray(given), count).tolist())
    except ValueError as error:
        raise InputError(f"{key}: expected one value, or one for each of the {count} snapshots") from error
