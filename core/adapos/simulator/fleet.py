"""Devices that drive about a made-up site, stepped live or recorded."""

import numpy as np

from adapos.errors import InputError
from adapos.recording import Recording
from adapos.simulator.motion import Driver
from adapos.simulator.paths import trace
from adapos.simulator.radio import receive
from adapos.simulator.setup import DEVICE_HEIGHT_M, Setup

TRAIN_DRIVE, TEST_DRIVE, LIVE_DRIVE = range(3)

_TAPS_A_BLOCK = 2**17
"""Snapshots are made in blocks, because every tap is a sum over some 25 paths."""


class Fleet:
    """Moving devices. Each `drive` number gives other tracks and noise in the same scene."""

    def __init__(
        self, setup: Setup, devices: int = 1, *, drive: int = LIVE_DRIVE, start_s: float = 0.0
    ) -> None:
        if devices < 1:
            raise InputError(f"devices: expected at least 1, got {devices}")
        self.setup = setup
        self.devices = tuple(f"agv-{number + 1}" for number in range(devices))
        self.time_s = start_s
        self._rng, *own_rngs = np.random.default_rng([setup.seed, drive]).spawn(1 + devices)
        self._drivers = [Driver(setup.scene, setup.speed_m_s, rng, setup.parked) for rng in own_rngs]
        self._height_m = DEVICE_HEIGHT_M + setup.height_spread_m * np.linspace(-1, 1, devices + 2)[1:-1]

    def step(self, seconds: float, times: int = 1) -> Recording:
        """So many `times`, let `seconds` pass and take a labelled snapshot of each device."""
        if not 0 <= seconds < np.inf or times < 1:
            raise InputError(f"expected at least one step forward in time, got {times} of {seconds} s")
        site = self.setup.site
        position_m = np.array([driver.step(seconds) for _ in range(times) for driver in self._drivers])
        time_s = self.time_s + seconds * np.arange(1, times + 1)
        self.time_s = float(time_s[-1])
        device_m = np.column_stack([position_m, np.tile(self._height_m, times)])
        values, mask, delay_s = receive(self.setup, trace(self.setup.scene, site, device_m), self._rng)
        return Recording(
            site,
            values,
            mask,
            self.setup.domain,
            time_s=np.repeat(time_s, len(self.devices)),
            device=np.tile(self.devices, times),
            position_m=position_m,
            delay_s=delay_s,
        )


def record(
    setup: Setup, snapshots: int, devices: int = 1, *, drive: int = TRAIN_DRIVE, start_s: float = 0.0
) -> Recording:
    """So many snapshots in all, in order of time, with their true positions."""
    if snapshots < 1:
        raise InputError(f"snapshots: expected at least 1, got {snapshots}")
    fleet = Fleet(setup, devices, drive=drive, start_s=start_s)
    steps = -(-snapshots // devices)
    block = max(1, _TAPS_A_BLOCK // (devices * len(setup.site.ids) * max(setup.taps, 16)))
    parts = [fleet.step(1 / setup.rate_hz, min(block, steps - done)) for done in range(0, steps, block)]
    return Recording.join(parts)[:snapshots]
