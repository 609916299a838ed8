"""The settings of a made-up site, and the site file and scene that follow from them."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from adapos.simulator.scene import Scene
from adapos.site import LIGHT_M_S, MAX_ANTENNAS, MAX_TAPS, Antenna, Description, Domain, Site

DEVICE_HEIGHT_M = 1.0
_ANTENNA_HEIGHT_M = 2.5
_USUAL_BANDWIDTH_HZ = 100e6


class Setup(Description):
    """A made-up site. The defaults are the demo site, on which the embedded model was trained."""

    seed: NonNegativeInt = 0  # picks the scene, and with a drive's number its tracks and noise
    width_m: Annotated[float, Field(ge=1, le=10_000)] = 20.0
    depth_m: Annotated[float, Field(ge=1, le=10_000)] = 14.0
    arrays: PositiveInt = 4
    elements: PositiveInt = 4  # of each array, in a level row half a wavelength apart; 1 stands alone
    taps: Annotated[int, Field(ge=1, le=MAX_TAPS)] = 32  # or subcarriers, for `cfr`
    carrier_hz: Annotated[float, Field(ge=1e6, le=1e12)] = 3.7e9
    bandwidth_hz: Annotated[float, Field(ge=1e4)] | None = None  # 100 MHz, or less if few taps need it
    domain: Domain = "cir"
    shared_clock: bool = True
    delays: bool = False  # each link has its own window, and `delay_s` says where that starts
    snr_db: Annotated[float, Field(ge=-100, le=300)] = 30.0  # a clear path of half the diagonal, in one tap
    jitter_s: Annotated[float, Field(ge=0, le=1e-3)] = 3e-10  # standard deviation of each array's clock
    lost: Annotated[float, Field(ge=0, lt=1)] = 0.01  # the share of the arrays' reports that never arrive
    speed_m_s: Annotated[float, Field(gt=0, le=100)] = 1.0
    parked: Annotated[float, Field(ge=0, le=0.99)] = 0.0  # share of the time, besides the short stops
    height_spread_m: Annotated[float, Field(ge=0, le=1)] = 0.0  # devices ride up to this much higher or lower
    rate_hz: Annotated[float, Field(ge=0.01, le=1e6)] = 5.0  # snapshots a second from each device

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (antennas := self.arrays * self.elements) > MAX_ANTENNAS:
            raise ValueError(f"arrays x elements is {antennas} antennas, and the limit is {MAX_ANTENNAS}")
        if self.delays and not self.shared_clock:
            raise ValueError("delays: they lie on a shared time axis, so they need a shared clock")
        if (row_m := (self.elements - 1) * self._spacing_m) > min(self.width_m, self.depth_m) / 2:
            raise ValueError(
                f"elements: a row of {self.elements} is {row_m:.3g} m long, too long for the floor"
            )
        return self

    @cached_property
    def scene(self) -> Scene:
        return Scene.random(self.width_m, self.depth_m, np.random.default_rng(self.seed))

    @cached_property
    def site(self) -> Site:
        offsets_hz = np.fft.fftshift(np.fft.fftfreq(self.taps)) * self._band_hz
        return Site(
            carrier_hz=self.carrier_hz,
            bandwidth_hz=self._band_hz,
            taps=self.taps if self.domain == "cir" else None,
            subcarriers_hz=tuple(offsets_hz.tolist()) if self.domain == "cfr" else None,
            shared_clock=self.shared_clock,
            device_height_m=DEVICE_HEIGHT_M,
            antennas=tuple(antenna for array in range(self.arrays) for antenna in self._array(array)),
        )

    @property
    def _band_hz(self) -> float:
        """Unless it is given, narrow enough that half the taps span the hall."""
        spanning_hz = self.taps / 2 * LIGHT_M_S / float(np.hypot(self.width_m, self.depth_m))
        return self.bandwidth_hz or min(_USUAL_BANDWIDTH_HZ, round(spanning_hz, -4))

    @property
    def _spacing_m(self) -> float:
        return LIGHT_M_S / self.carrier_hz / 2

    def _array(self, number: int) -> list[Antenna]:
        """Arrays hang evenly round the walls, the first in a corner, and face the middle."""
        turn = 2 * np.pi * (number / self.arrays - 3 / 8)
        outward = np.array([np.cos(turn), np.sin(turn)])
        middle_m = np.array([self.width_m, self.depth_m]) / 2
        inset_m = 0.04 * middle_m.min() + (self.elements - 1) * self._spacing_m / 2
        offset_m = outward / np.abs(outward).max() * (middle_m - inset_m)
        facing = np.arctan2(-offset_m[1], -offset_m[0])
        along_m = (np.arange(self.elements) - (self.elements - 1) / 2) * self._spacing_m
        places_m = middle_m + offset_m + np.outer(along_m, [-np.sin(facing), np.cos(facing)])
        alone = self.elements == 1
        return [
            Antenna(
                id=f"a{number * self.elements + element}",
                array=None if alone else f"array{number}",
                position_m=(x, y, _ANTENNA_HEIGHT_M),
                boresight_deg=None if alone else round(float(np.degrees(facing)), 3),
            )
            for element, (x, y) in enumerate(places_m.round(6).tolist())
        ]
