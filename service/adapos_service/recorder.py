"""Stores the snapshots that arrive as a folder of `.npz` parts, which `adapos train` reads.

Files are written on a thread, whole or not at all, so a kill loses only what came since the last write and a
slow or full disk never holds up an answer.
"""

import asyncio
import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from time import time
from typing import Literal

import numpy as np

from adapos.errors import InputError
from adapos.links import Links, SiteOrder
from adapos.recording import Recording
from adapos.site import Site
from adapos.taps import TapWindow
from adapos_service.settings import MB, Settings

log = logging.getLogger(__name__)

State = Literal["recording", "full", "failing"]

_WRITE_EVERY_S = 1.0
_MOST_WAITING_BYTES = 48 * MB
_GROW_UNTIL_BYTES = MB // 4  # a small part is written again with more in it, which keeps the files few
_LARGEST_PART_BYTES = 8 * MB
_BYTES_A_BATCH = 1000  # Python's objects round the samples
_PARTS = "adapos-*Z-*.npz"
_ABANDONED_AFTER_S = 60  # a younger half-written file may be another process's


@dataclass(slots=True)
class _Arrived:
    links: Links
    device: Sequence[str | None]
    time_s: Sequence[float]


class Recorder:
    """`add` is called on the event loop, and `run` writes in the background."""

    def __init__(self, site: Site, folder: Path, settings: Settings) -> None:
        self._site, self._window, self._folder = site, TapWindow(site), folder
        self._keep_newest = settings.record_keep_newest
        self.cap_bytes = int(settings.record_max_mb * MB)
        # Parts stay small beside the cap, so that little of it goes unused or is deleted at once.
        self._part_bytes = min(_LARGEST_PART_BYTES, self.cap_bytes // 16)
        self._snapshot_bytes = 8 * len(site.ids) * site.length(site.default_domain)
        self._waiting: list[_Arrived] = []
        self._waiting_bytes = 0
        self._due, self._stopping = asyncio.Event(), False
        self._growing: tuple[Path, Recording] | None = None
        self._tag, self._numbers = secrets.token_hex(3), count()  # the tag keeps two servers' names apart
        self.state: State = "recording"
        self.stored = self.dropped = 0  # snapshots
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            for partial in folder.glob(".adapos-*.partial"):  # which a kill leaves behind
                with suppress(FileNotFoundError):
                    if time() - partial.stat().st_mtime > _ABANDONED_AFTER_S:
                        partial.unlink()
            self._list_parts()
        except OSError as error:
            raise InputError(f"cannot record in {folder}: {error.strerror}") from error

    def add(self, links: Links, device: Sequence[str | None], time_s: Sequence[float]) -> None:
        """Keep a batch for the next write, unless the disk has fallen too far behind."""
        if self._waiting_bytes > _MOST_WAITING_BYTES:
            self.dropped += len(links)
            return
        self._waiting.append(_Arrived(links, device, time_s))
        self._waiting_bytes += _BYTES_A_BATCH + max(links.values.nbytes, len(links) * self._snapshot_bytes)
        if self._waiting_bytes > _LARGEST_PART_BYTES:
            self._due.set()

    async def run(self) -> None:
        """Write what has arrived, every second or when much has, and once more after `stop`."""
        while not self._stopping or self._waiting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), _WRITE_EVERY_S)
            if not self._stopping:
                self._due.clear()
            arrived, self._waiting, self._waiting_bytes = self._waiting, [], 0
            if arrived:
                lost = await asyncio.to_thread(self._store, arrived)
                self.dropped += lost

    def stop(self) -> None:
        self._stopping = True
        self._due.set()

    def _store(self, arrived: Sequence[_Arrived]) -> int:
        """Write, and return how many snapshots could not be."""
        lost = sum(len(batch.links) for batch in arrived)
        try:
            recording = Recording.join([self._as_recording(batch) for batch in arrived])
            recording = recording[np.flatnonzero(recording.mask.any(1))]
            lost, step = len(recording), max(1, self._part_bytes // self._snapshot_bytes)
            for start in range(0, len(recording), step):
                if not self._write(part := recording[start : start + step]):
                    self._become("full", f"recording has stopped: {self._folder} is at --record-max-mb")
                    break
                self.stored, lost = self.stored + len(part), lost - len(part)
                self._become("recording", "recording again")
        except Exception as error:  # whatever it is, the recorder says so and tries again
            self._become("failing", f"cannot record in {self._folder}: {error}")
        return lost

    def _as_recording(self, batch: _Arrived) -> Recording:
        """In the site's default domain, because one recording cannot mix the two."""
        links, domain = batch.links, self._site.default_domain
        in_site_order = SiteOrder(links.antenna, len(self._site.ids))
        kept = np.ones(links.antenna.shape, bool) if links.rejected is None else links.rejected == 0
        return Recording(
            self._site,
            in_site_order(links.values if links.domain == domain else self._window.link_cir(links)),
            in_site_order(kept),
            domain,
            time_s=np.array(batch.time_s, np.float64),
            device=np.array([name or "" for name in batch.device]),
            delay_s=None if links.delay_s is None else in_site_order(links.delay_s),
        )

    def _write(self, part: Recording) -> bool:
        """False if there is no room under the cap."""
        if self.state != "recording":
            self._list_parts()  # the user may have made room
        if (
            self.state == "full"
            and not self._keep_newest
            and self.size_bytes + 2 * self._part_bytes > self.cap_bytes
        ):
            return False  # a small part might still fit, but would stand alone after a gap
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        number = f"{next(self._numbers):08}-{self._tag}"
        path = self._folder / f"adapos-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{number}.npz"
        if self._growing and self._growing[0].exists():
            path, part = self._growing[0], Recording.join([self._growing[1], part])
        self._growing = None

        size_bytes = _most_file_bytes(part)
        if not self._keep_newest and self.size_bytes + size_bytes > self.cap_bytes:
            self._list_parts()  # parts may have been moved away since they were counted
        while self.size_bytes - self._sizes.get(path, 0) + size_bytes > self.cap_bytes:
            oldest = next((other for other in self._sizes if other != path), None)
            if not self._keep_newest or oldest is None:
                return False
            oldest.unlink(missing_ok=True)
            self.size_bytes -= self._sizes.pop(oldest)
        part.save(path, mode=0o600)
        size_bytes = path.stat().st_size
        self.size_bytes += size_bytes - self._sizes.get(path, 0)
        self._sizes[path] = size_bytes
        if size_bytes < min(_GROW_UNTIL_BYTES, self._part_bytes):
            self._growing = path, part
        return True

    def _list_parts(self) -> None:
        """Only parts that a recorder wrote count towards the cap, or are ever deleted. Oldest first."""
        self._sizes: dict[Path, int] = {}
        for path in sorted(self._folder.glob(_PARTS)):
            with suppress(FileNotFoundError):  # the user is moving parts away
                self._sizes[path] = path.stat().st_size
        self.size_bytes = sum(self._sizes.values())

    def _become(self, state: State, message: str) -> None:
        if state != self.state:
            log.log(logging.INFO if state == "recording" else logging.WARNING, message)
        self.state = state


def _most_file_bytes(part: Recording) -> int:
    arrays = [np.array(part.site.ids), part.values, part.mask, part.time_s, part.device, part.delay_s]
    return sum(array.nbytes + 400 for array in arrays if array is not None)  # 400 covers an array's headers
