"""Server-sent events of the fixes. A slow listener loses its oldest events, and holds up nobody."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import msgspec

from adapos.errors import OverloadedError
from adapos.fix import Fix
from adapos_service.fleet.devices import Sighting

_BACKLOG_EVENTS = 2048
_EVENTS_A_CHUNK = 64  # listeners share the backlog's bytes, but each chunk is a copy
_HEARTBEAT_S = 15


@dataclass(slots=True)
class DeviceFix(Fix):
    """An answer of `/v1/locate`, with whose it is and when."""

    device: str | None
    time_s: float | None  # as the request gave it
    received_s: float  # Unix time on the server

    @classmethod
    def of(cls, sighting: Sighting) -> "DeviceFix":
        fix = sighting.fix
        answer = fix.status, fix.position, fix.track, fix.antennas, fix.model
        return cls(*answer, sighting.device, sighting.time_s, sighting.received_s)


@dataclass(eq=False)
class Listener:
    """The events that one stream has yet to send."""

    backlog: deque[bytes] = field(default_factory=lambda: deque(maxlen=_BACKLOG_EVENTS))
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Feed:
    """Hands each fix to at most `most` listeners."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._closed = False
        self.listeners: set[Listener] = set()

    def publish(self, sightings: Sequence[Sighting]) -> None:
        events = [b"data: %b\n\n" % msgspec.json.encode(DeviceFix.of(sighting)) for sighting in sightings]
        for listener in self.listeners:
            listener.backlog.extend(events)
            listener.woken.set()

    @contextmanager
    def listen(self) -> Iterator[Listener]:
        """Hold one of the places for listeners."""
        if len(self.listeners) >= self._most:
            raise OverloadedError(f"the stream has its limit of {self._most} listeners")
        listener = Listener()
        self.listeners.add(listener)
        try:
            yield listener
        finally:
            self.listeners.remove(listener)

    async def events(self, listener: Listener) -> AsyncIterator[bytes]:
        """The stream's bytes, until the feed closes. A comment keeps an idle connection open."""
        backlog = listener.backlog
        while True:
            events = [backlog.popleft() for _ in range(min(len(backlog), _EVENTS_A_CHUNK))]
            yield b"".join(events) or b":\n\n"
            if not backlog:
                if self._closed:
                    return
                listener.woken.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(listener.woken.wait(), _HEARTBEAT_S)

    def close(self) -> None:
        """End every stream, so that a server which is stopping does not wait for them."""
        self._closed = True
        for listener in self.listeners:
            listener.woken.set()
