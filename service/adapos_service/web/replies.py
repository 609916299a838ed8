"""Responses as plain values, and the HTTP status of each error."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from starlette.types import Receive, Scope, Send

from adapos.errors import AdaPosError, LimitError, OverloadedError

Headers = Sequence[tuple[bytes, bytes]]

JSON: Headers = ((b"content-type", b"application/json"),)

_ADVICE: dict[int, Headers] = {
    401: [(b"www-authenticate", b"Bearer")],
    405: [(b"allow", b"POST")],
    429: [(b"retry-after", b"1")],
}


class RefusedError(AdaPosError):
    """A request is refused for a reason that only HTTP has."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Reply(NamedTuple):
    """A whole response, which sends itself as an ASGI application."""

    body: bytes
    headers: Headers = JSON
    status: int = 200

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [*self.headers, (b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


class Failure(msgspec.Struct):
    """What is wrong. It names the field, and never repeats samples."""

    error: str


def refusal(error: AdaPosError) -> Reply:
    """The response for an error that was raised on purpose."""
    status = 422
    if isinstance(error, RefusedError):
        status = error.status
    elif isinstance(error, LimitError):
        status = 413
    elif isinstance(error, OverloadedError):
        status = 429
    return Reply(msgspec.json.encode(Failure(str(error))), [*JSON, *_ADVICE.get(status, ())], status)
