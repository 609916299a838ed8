"""Puts the parts of a server together, with no word of HTTP."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adapos.errors import InputError
from adapos.model_file import EMBEDDED_MODEL
from adapos.site import Site
from adapos_service.batcher import Batcher
from adapos_service.gathering import Gatherer
from adapos_service.pipeline import Pipeline
from adapos_service.settings import Settings
from adapos_service.swapping import ModelFile

log = logging.getLogger(__name__)


class Service:
    """A loaded and warmed model, or a site alone, with its queue and its state."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        if settings.record_keep_newest and settings.record is None:
            raise InputError("--record-keep-newest has no effect without --record")
        if settings.record_disabled and not (settings.record and settings.disable):
            raise InputError("--record-disabled has no effect without --record and --disable")
        for key in ("record_max_mb", "max_body_mb", "deadline_s", "gather_wait_s", "gather_window_s"):
            if not getattr(settings, key) > 0:
                raise InputError(f"--{key.replace('_', '-')}: expected a number above 0")
        site = Site.load(settings.site) if settings.site else None
        self.model_file = locator = None
        if settings.model or site is None:
            self.model_file = ModelFile(settings.model or EMBEDDED_MODEL, site, settings.threads)
            locator = self.model_file.load()
            site = site or locator.site
        elif settings.record is None:
            log.warning("with no model and no --record, this server only watches the antennas' health")
        self.pipeline = Pipeline(site, locator, settings)
        for name in settings.disable:
            if name not in site.index:
                raise InputError(f"--disable: the site has no antenna {name!r}")
            self.pipeline.exclusions.disable(site.index[name], record=settings.record_disabled)
        self.batcher = Batcher(
            self.pipeline.process, max_queue=settings.max_queue, deadline_s=settings.deadline_s
        )
        self.gatherer = Gatherer(self.pipeline, self.batcher, settings)
        self.ready = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Watch the model's file and write recordings. On the way out, what is left is written."""
        recorder = self.pipeline.recorder
        watching = asyncio.create_task(self.model_file.watch(self.pipeline)) if self.model_file else None
        recording = asyncio.create_task(recorder.run()) if recorder else None
        self.ready = True
        try:
            yield
        finally:
            if watching:
                watching.cancel()
            await self.gatherer.finish()
            if recorder and recording:
                recorder.stop()
                await recording

    async def drain(self) -> None:
        """Stop being ready, locate what is half gathered, and end the streams. Begun requests go on."""
        self.ready = False
        await self.gatherer.finish()
        self.pipeline.feed.close()
