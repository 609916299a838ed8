"""Replaces the model when its file changes: load, verify and warm the new one, and only then swap."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from adapos.errors import InputError
from adapos.fix import NO_FIX, UNRELIABLE
from adapos.links import Links
from adapos.locator import Locator
from adapos.model_file import ModelInfo
from adapos.site import Site
from adapos.site_conflicts import contradiction
from adapos_service.pipeline import Pipeline

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 0.25
_FEWEST_TO_COMPARE = 8

_Stamp = tuple[int, int, int, int] | None


class ModelFile:
    """The served model's path. It is polled, which also sees through links, mounts and network disks.

    `site` is the site file beside the model, if there is one. Clients then number the antennas by it.
    """

    def __init__(self, path: Path, site: Site | None = None, threads: int = 1) -> None:
        self._path, self._site, self._threads = path, site, threads
        self._replaced: set[str] = set()  # the ids of the models that were served before
        self._tried = self._stamp()
        self.swaps = self.refusals = 0
        self.refusal: str | None = None  # why the file that is there now is not being served

    def load(self) -> Locator:
        """The model in the file, once it has shown that it answers for one link and for all."""
        locator = Locator(self._path, site=self._site, threads=self._threads)
        site, domain = locator.site, locator.site.default_domain
        antenna = np.tile(np.flatnonzero(locator.in_model), (2, 1))
        values = np.random.default_rng(0).normal(size=(*antenna.shape, site.length(domain), 2)) @ [1, 1j]
        links = Links(values.astype(np.complex64), antenna, domain, np.zeros(antenna.shape))
        one_link = Links(links.values[:1, :1], antenna[:1, :1], domain, np.zeros((1, 1)))
        try:
            answers = all((locator.run(trial).status != NO_FIX).all() for trial in (links, one_link))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(
                f"model {self._path}: its graph does not run on the site that it names"
            ) from error
        if not answers:
            raise InputError(f"model {self._path}: its answers are not finite")
        return locator

    async def watch(self, pipeline: Pipeline) -> None:
        """Swap in each new file that passes, for as long as this runs."""
        seen = self._tried
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            before, seen = seen, self._stamp()
            if seen == before and seen != self._tried:  # it has changed, and is no longer being written
                self._tried = seen
                await self._swap(pipeline)

    async def _swap(self, pipeline: Pipeline) -> None:
        old = pipeline.locator
        assert old is not None
        try:
            new = await asyncio.to_thread(self.load_successor, old, list(pipeline.samples))
        except Exception as error:  # whatever is wrong with the file, the old model goes on serving
            self.refusals += 1
            self.refusal = str(error)
            log.warning("still serving model %s, because the new file is refused: %s", old.id, error)
            return
        self.refusal = None
        if new.id != old.id:
            pipeline.swap(new)
            self._replaced.add(old.id)
            self.swaps += 1
            log.info("now serving model %s in place of %s", new.id, old.id)

    def load_successor(self, old: Locator, samples: Sequence[Links]) -> Locator:
        """The model in the file, if it may take the place of `old`, which has just answered `samples`."""
        new = self.load()
        conflict = model_conflict(old.info, new.info, site_given=self._site is not None)
        if new.site.phase and not old.site.phase and not any(links.values.imag.any() for links in samples):
            conflict = conflict or "it needs phase, which clients have not been sending"
        if new.id not in self._replaced:  # going back is open even to a model that the site has outgrown
            conflict = conflict or _disagreement(old, new, samples)
        if conflict:
            raise InputError(f"{conflict}; restart the server to serve it all the same")
        return new

    def _stamp(self) -> _Stamp:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def model_conflict(old: ModelInfo, new: ModelInfo, *, site_given: bool = False) -> str | None:
    """Why `new` cannot take the place of `old` without clients being told, if it cannot."""
    if not site_given and new.site.ids != old.site.ids:  # the next start would number the antennas anew
        return "it has other antennas, or lists them in another order, and the server has no --site"
    if conflict := contradiction(old.site, new.site):
        return conflict
    if new.frame != old.frame:
        return f"it answers in the {new.frame} frame, not the {old.frame} frame"
    if new.frame == "chart" and (new.chart_id is None or new.chart_id != old.chart_id):
        return "it is another chart, whose coordinates mean something else"
    if new.needs_delay and not old.needs_delay:
        return "it needs delay_s, which clients have not had to send"
    corners = np.reshape([old.extent, new.extent], (2, 2, 2))  # [model, least or most, axis]
    if (corners[:, 0].max(0) > corners[:, 1].min(0)).any():
        return "it was trained on an area that does not touch the served one"
    return None


def _disagreement(old: Locator, new: Locator, samples: Sequence[Links]) -> str | None:
    """Catches labels in other coordinates, which no metadata shows, from snapshots that were just served."""
    apart = []
    for links in samples:
        before, after = old.run(links), new.run(links)
        if before.status[0] < UNRELIABLE:  # where the site has changed, the old model is no witness
            distance = np.linalg.norm(before.position - after.position)
            apart.append(not distance <= before.radius95[0] + after.radius95[0])
    if len(apart) >= _FEWEST_TO_COMPARE and np.mean(apart) > 0.8:
        return (
            f"it puts {sum(apart)} of {len(apart)} recent snapshots elsewhere, beyond both models' radius95"
        )
    return None
