"""A site file from what a user can say about the radio in a few options."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from adapos.errors import InputError
from adapos.site import Antenna, Domain, Site

SubcarrierOrder = Literal["ascending", "fft"]


@dataclass(frozen=True)
class Radio:
    """The keys of a site file that no array states."""

    carrier_hz: float | None = None
    bandwidth_hz: float | None = None
    tap_spacing_s: float | None = None
    subcarrier_spacing_hz: float | None = None  # default: the subcarriers fill the band
    subcarrier_order: SubcarrierOrder | None = None
    shared_clock: bool = True
    device_height_m: float | None = None

    def site(self, antennas: Sequence[Antenna], domain: Domain, length: int, phase: bool = True) -> Site:
        """For links of `length` taps or subcarriers."""
        if self.carrier_hz is None or self.bandwidth_hz is None:
            raise InputError("describe the radio with --carrier-hz and --bandwidth-hz")
        if domain == "cir" and (self.subcarrier_order or self.subcarrier_spacing_hz):
            raise InputError("the values are taps, so the options for subcarriers do not apply")
        return Site.of(
            carrier_hz=self.carrier_hz,
            bandwidth_hz=self.bandwidth_hz,
            taps=length if domain == "cir" else None,
            tap_spacing_s=self.tap_spacing_s,
            subcarriers_hz=None if domain == "cir" else self._subcarriers_hz(length, self.bandwidth_hz),
            shared_clock=self.shared_clock,
            phase=phase,
            device_height_m=self.device_height_m,
            antennas=antennas,
        )

    def _subcarriers_hz(self, count: int, bandwidth_hz: float) -> list[float]:
        if self.subcarrier_order is None:
            raise InputError(
                "give --subcarrier-order: ascending (the lowest frequency first) or fft (the carrier first)"
            )
        numbers = np.arange(count) - count // 2
        if self.subcarrier_order == "fft":
            numbers = np.fft.ifftshift(numbers)
        offsets_hz: list[float] = (numbers * (self.subcarrier_spacing_hz or bandwidth_hz / count)).tolist()
        return offsets_hz
