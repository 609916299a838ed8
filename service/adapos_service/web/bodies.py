"""Reads request bodies within limits: on each body, on all of them together, and on time."""

import asyncio
import zlib
from collections.abc import Mapping
from typing import Self

from starlette.types import Receive

from adapos.errors import InputError, LimitError, OverloadedError
from adapos_service.web.replies import RefusedError

_BODIES_AT_ONCE = 4  # of the largest size
_UPLOAD_S = 20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Budget:
    """The bytes that requests hold, from their first chunk to their answer."""

    def __init__(self, max_body_bytes: int) -> None:
        self.max_body_bytes = max_body_bytes
        self.free_bytes = _BODIES_AT_ONCE * max_body_bytes


class Upload:
    """One request's share of the budget, which it gives back when its `with` block ends."""

    __slots__ = ("_budget", "_held_bytes")

    def __init__(self, budget: Budget) -> None:
        self._budget, self._held_bytes = budget, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._budget.free_bytes += self._held_bytes

    async def read(self, headers: Mapping[bytes, bytes], receive: Receive) -> bytes:
        """The whole body, decompressed."""
        self._require_within_limit(int(headers.get(b"content-length", 0)))
        body, more = await self._next_chunk(receive)
        if more:  # most bodies come in one piece, and those are spared the timer
            chunks = [body]
            try:
                async with asyncio.timeout(_UPLOAD_S):
                    while more:
                        chunk, more = await self._next_chunk(receive)
                        chunks.append(chunk)
            except TimeoutError as error:
                raise RefusedError(408, f"the body took more than {_UPLOAD_S} s to arrive") from error
            body = b"".join(chunks)
        encoding = headers.get(b"content-encoding", b"identity").lower()
        return body if encoding == b"identity" else self._decompress(body, encoding)

    async def _next_chunk(self, receive: Receive) -> tuple[bytes, bool]:
        message = await receive()
        if message["type"] != "http.request":
            raise RefusedError(400, "the connection closed before the body was complete")
        self._hold(self._held_bytes + len(message["body"]))
        return message["body"], message["more_body"]

    def _decompress(self, body: bytes, encoding: bytes) -> bytes:
        if encoding not in (b"gzip", b"deflate"):
            raise RefusedError(415, "Content-Encoding: expected gzip or deflate")
        inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            plain = inflater.decompress(body, self._budget.max_body_bytes + 1)
        except zlib.error as error:
            raise InputError("Content-Encoding: the body is not compressed in that way") from error
        self._hold(len(plain))
        if not inflater.eof or inflater.unused_data:
            raise InputError("Content-Encoding: the compressed body is cut off, or has more after its end")
        return plain

    def _hold(self, size_bytes: int) -> None:
        self._require_within_limit(size_bytes)
        if size_bytes - self._held_bytes > self._budget.free_bytes:
            raise OverloadedError("overloaded: too many bytes are waiting")
        self._budget.free_bytes -= size_bytes - self._held_bytes
        self._held_bytes = size_bytes

    def _require_within_limit(self, size_bytes: int) -> None:
        if size_bytes > (most := self._budget.max_body_bytes):
            raise LimitError(f"the body is larger than the limit of {most} bytes")
