"""Takes the device's clock and the receiver's gain out of each link, inside the graph.

Links are handled as spectra, where a delay is a turn of phase. Delays are in cells: a cell is one tap, or
1 / bandwidth where taps lie closer than that. Each Fourier sum is a real matrix product.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from adapos.arrays import Complexes, Floats
from adapos.site import Site

_ROLL_OFF = 0.25  # share of the band
_TAPER = 0.3  # holds the sidelobes that run ahead of an arrival below the threshold
_STEPS_A_CELL = 4  # with fewer, the arrival would move in stairs
_THRESHOLD = 0.2  # of the peak power, above the noise
_NOISE_OVER_FLOOR = 8.0


class Aligned(NamedTuple):
    """Each link with its array's first arrival at delay zero, and its array's peak power at one."""

    real: Tensor  # [batch, links, cells] of the spectrum
    imag: Tensor  # [batch, links, cells]
    arrival: Tensor  # [batch, links, 1] in cells, from the start of the window
    log_peak: Tensor  # [batch, links, 1] natural log of the peak power
    log_floor: Tensor  # [batch, links, 1] the mean of the log power, from the peak


class ComplexProduct(nn.Module):
    """A fixed complex matrix [inputs, outputs], applied to real parts followed by imaginary parts."""

    to_real: Tensor
    to_imag: Tensor

    def __init__(self, matrix: Complexes, *, interleaved: bool = False) -> None:
        super().__init__()
        for name, halves in (
            ("to_real", (matrix.real, -matrix.imag)),
            ("to_imag", (matrix.imag, matrix.real)),
        ):
            stacked = np.stack(halves, axis=int(interleaved)).reshape(-1, matrix.shape[1])
            self.register_buffer(name, torch.tensor(stacked, dtype=torch.float32), persistent=False)

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return values @ self.to_real, values @ self.to_imag

    def power(self, values: Tensor) -> Tensor:
        real, imag = self.forward(values)
        return real * real + imag * imag


class Alignment(nn.Module):
    """Finds each array's first arrival from its present links alone, so no missing link leaves a trace."""

    radians: Tensor
    group_of: Tensor

    def __init__(self, site: Site, taps: int) -> None:
        super().__init__()
        self.cells = max(1, min(taps, round(taps * site.tap_s * site.bandwidth_hz)))
        self.cell_s = site.tap_s * taps / self.cells
        self._radians = 2 * np.pi * (np.arange(self.cells) - self.cells // 2) / self.cells
        self.register_buffer("radians", torch.tensor(self._radians, dtype=torch.float32), persistent=False)
        tap_cells = np.arange(taps) * self.cells / taps
        # Taps cannot tell the band's two edges apart, so what lies there changes with a delay between taps.
        from_edge = (1 - np.abs(self._radians) / np.pi) / _ROLL_OFF
        roll_off = np.sin(np.pi / 2 * np.minimum(from_edge, 1)) ** 2
        self.to_spectrum = ComplexProduct(
            np.exp(-1j * np.outer(tap_cells, self._radians)) * roll_off / taps, interleaved=True
        )
        self.to_profile = self.sampler(np.arange(_STEPS_A_CELL * self.cells) / _STEPS_A_CELL, _TAPER)
        group_of = site.array_of if site.shared_clock else np.arange(len(site.ids))
        self.grouped = bool(np.bincount(group_of).max() > 1)
        self.register_buffer("group_of", torch.tensor(group_of), persistent=False)

    def sampler(self, delays: Floats, taper: float = 0.0) -> ComplexProduct:
        """The product that turns a spectrum into the impulse response at `delays`, in cells."""
        weight = 1 - taper + taper * np.cos(self._radians)
        return ComplexProduct(weight[:, None] * np.exp(1j * np.outer(self._radians, delays)))

    def forward(self, cir: Tensor, antenna: Tensor) -> Aligned:
        values = cir.flatten(2)
        # Squares of a raw scale could leave float32's range.
        size = values.abs().amax(2, keepdim=True).clamp(min=1e-37)
        real, imag = self.to_spectrum(values / size)
        profile = self.to_profile.power(torch.cat([real, imag], 2))
        if self.grouped:
            group = self.group_of[antenna]
            mates = ((group[:, :, None] == group[:, None]) & (antenna[:, None] >= 0)).float()
            sizes = mates * size.transpose(1, 2)
            largest = torch.maximum(sizes.amax(2, keepdim=True), size)
            profile = (sizes / largest).square() @ profile / mates.sum(2, keepdim=True).clamp(min=1)
        else:
            largest = size
        peak = profile.amax(2, keepdim=True).clamp(min=1e-12)
        profile = profile / peak
        log_floor = (profile + 1e-6).log().mean(2, keepdim=True)

        # A soft count of the steps before the power first crosses the threshold. It moves smoothly
        # with the signal, where a hard crossing would jump.
        noise = (_NOISE_OVER_FLOOR * log_floor.exp()).clamp(max=0.6)
        # The steps go first, because ONNX Runtime sums along the last axis ten times as slowly.
        excess = ((profile - noise).relu() / _THRESHOLD).flatten(0, 1).T
        steps = (1 + (excess * excess * excess).cumsum(0)).reciprocal().sum(0)
        arrival = steps.view_as(peak) / _STEPS_A_CELL

        angle = arrival * self.radians
        gain = size / largest / peak.sqrt()
        cos, sin = angle.cos() * gain, angle.sin() * gain
        log_peak = peak.log() + 2 * largest.log()
        return Aligned(real * cos - imag * sin, real * sin + imag * cos, arrival, log_peak, log_floor)
