"""The one path from a batch of work to its answers, and all the state that it leaves behind."""

from collections import deque
from collections.abc import Sequence
from math import hypot
from time import time

import numpy as np

from adapos.arrays import Ints
from adapos.fix import Fix, Fixes
from adapos.links import Links, Outcome, SiteOrder
from adapos.locator import Locator
from adapos.site import Site
from adapos.taps import Taps, TapWindow
from adapos_service.fleet.devices import Device, Devices, Sighting, find_frozen, fingerprint
from adapos_service.fleet.feed import Feed
from adapos_service.monitoring.consistency import Consistency
from adapos_service.monitoring.exclusions import Exclusions
from adapos_service.monitoring.health import AntennaHealth, Health
from adapos_service.monitoring.monitor import Monitor
from adapos_service.recorder import Recorder
from adapos_service.settings import Settings
from adapos_service.work import Answer, Observed, Work, copy_of

SAMPLES = 32
"""How many recent snapshots a new model is tried on."""

_USUAL_DIAGONAL_M = 30.0


class Pipeline:
    """Used only from the event loop. With no `locator` it checks and records, and answers `no_fix`."""

    def __init__(self, site: Site, locator: Locator | None, settings: Settings) -> None:
        self.site = site
        self.locator = locator
        self.devices = Devices(len(site.ids), settings.max_devices)
        self.monitor = Monitor(site, self.devices.in_range)
        self.exclusions = Exclusions(site, self.monitor.exclude)
        self._consistency = locator and Consistency(locator, self.exclusions)
        self.unknown_links = 0
        self.feed = Feed(settings.max_listeners)
        self.recorder = Recorder(site, settings.record, settings) if settings.record else None
        self.samples: deque[Links] = deque(maxlen=SAMPLES)
        self._window = TapWindow(site)

    @property
    def needs_phase(self) -> bool:
        """False if links may be magnitudes. Training may have found so where the site file does not say."""
        return (self.locator.site if self.locator else self.site).phase

    def swap(self, locator: Locator) -> None:
        """Answer the next batch with another model."""
        self.locator = locator
        if self._consistency:
            self._consistency.judge_by(locator)

    def enable(self, antenna: int) -> None:
        """Take an antenna back, and hold nothing that it sent before against it."""
        if self._consistency and self.exclusions.outcome[antenna]:
            self._consistency.forget()
        self.exclusions.enable(antenna)

    def health(self) -> tuple[list[AntennaHealth], list[Health]]:
        """The health of each antenna, and of each array."""
        return self.monitor.health(
            self.locator.in_model if self.locator else np.zeros(len(self.site.ids), bool)
        )

    def process(self, batch: Sequence[Work]) -> list[Answer]:
        """Answer work that has one domain, and `delay_s` in all or none."""
        unix_s = time()
        links = Links.join([work.links for work in batch])
        names = [name for work in batch for name in work.device]
        times_s = [time_s for work in batch for time_s in work.time_s]
        devices = [self.devices[name] if name else None for name in names]
        in_site_order = SiteOrder(links.antenna, len(self.site.ids))

        if any(names):
            self._reject_frozen(links, in_site_order, devices, times_s)
        admitted = self.exclusions.for_locating(links)
        taps, fixes = self._locate(admitted)
        outcome = in_site_order(fixes.outcome, Outcome.MISSING)

        model = self.locator.id if self.locator else None
        described: list[Fix] = []
        if self.feed.listeners or any(names) or any(work.describe for work in batch):
            frame = self.locator.info.frame if self.locator else "site"
            described = fixes.describe(self.site, outcome, frame, model)
            sightings = list(map(Sighting, names, times_s, [unix_s] * len(names), described))
            self._follow(devices, sightings)

        if unknown := np.count_nonzero(fixes.outcome == Outcome.UNKNOWN.value):
            # Those that only the model does not know are counted with their antennas.
            self.unknown_links += int(unknown - np.count_nonzero(outcome == Outcome.UNKNOWN.value))
        self.monitor.observe(self._observed(taps, fixes, outcome, in_site_order, devices))
        if self._consistency:
            self._consistency.observe(links, fixes)
        self.samples.append(copy_of(admitted, 0))
        if self.recorder:
            stamps_s = [unix_s if time_s is None else time_s for time_s in times_s]
            self.recorder.add(self.exclusions.for_recording(links), names, stamps_s)

        answers, start = [], 0
        for work in batch:
            rows = slice(start, start := start + len(work.device))
            answers.append(Answer(fixes, rows, described[rows], model))
        return answers

    def _reject_frozen(
        self,
        links: Links,
        in_site_order: SiteOrder,
        devices: Sequence[Device | None],
        times_s: Sequence[float | None],
    ) -> None:
        frozen = find_frozen(devices, times_s, in_site_order(fingerprint(links.values)))
        if not frozen.any():
            return
        if links.rejected is None:
            links.rejected = np.zeros(links.antenna.shape, np.int8)
        for row, antenna in zip(*frozen.nonzero(), strict=True):
            slot = links.antenna[row] == antenna
            # A link that keeps sending the same NaN or the same zeros is named for that.
            if np.isfinite(values := links.values[row, slot]).all() and values.any():
                links.rejected[row, slot] = Outcome.FROZEN

    def _locate(self, links: Links) -> tuple[Taps, Fixes]:
        if self.locator is None:
            # Only a model knows how far apart delays may be, so they are not judged.
            taps = self._window.prepare(
                Links(links.values, links.antenna, links.domain, None, links.rejected)
            )
            return taps, Fixes.none(taps.outcome)
        taps = self.locator.prepare(links)
        return taps, self.locator.infer(taps)

    def _follow(self, devices: Sequence[Device | None], sightings: Sequence[Sighting]) -> None:
        metre = 1.0
        if self.locator and self.locator.info.frame == "chart":  # of unknown scale, so assume a usual hall
            left, bottom, right, top = self.locator.info.extent
            metre = hypot(right - left, top - bottom) / _USUAL_DIAGONAL_M
        floor = self.locator.info.place_error**2 if self.locator else 0.0
        for device, sighting in zip(devices, sightings, strict=True):
            if device is not None:
                device.follow(sighting, metre, floor)
        if self.feed.listeners:
            self.feed.publish(sightings)

    def _observed(
        self,
        taps: Taps,
        fixes: Fixes,
        outcome: Ints,
        in_site_order: SiteOrder,
        devices: Sequence[Device | None],
    ) -> Observed:
        in_metres = self.locator and self.locator.info.frame == "site"
        return Observed(
            outcome,
            in_site_order(taps.levels.power),
            in_site_order(taps.levels.even),
            np.array([Devices.ANONYMOUS if device is None else device.slot for device in devices]),
            fixes.status,
            fixes.radius95,
            fixes.position if in_metres else np.full_like(fixes.position, np.nan),
        )
