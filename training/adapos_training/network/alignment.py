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

    def __init__(self, matrix: Complexes) -> None:
        super().__init__()
        for name, halves in (
            ("to_real", (matrix.real, -matrix.imag)),
            ("to_imag", (matrix.imag, matrix.real)),
        ):
            self.register_buffer(name, torch.tensor(np.vstack(halves), dtype=torch.float32), persistent=False)

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return values @ self.to_real, values @ self.to_imag

    def power(self, values: Tensor) -> Tensor:
        real, imag = self.forward(values)
        return real * real + imag * imag


class Alignment(nn.Module):
    """Finds each array's first arrival from its present links alone, so no missing link leaves a trace."""

    radians: Tensor
    to_halves: Tensor
    to_steps: Tensor
    membership: Tensor

    def __init__(self, site: Site, taps: int) -> None:
        super().__init__()
        self.cells = max(1, min(taps, round(taps * site.tap_s * site.bandwidth_hz)))
        self.cell_s = site.tap_s * taps / self.cells
        self._radians = 2 * np.pi * (np.arange(self.cells) - self.cells // 2) / self.cells
        tap_cells = np.arange(taps) * self.cells / taps
        # Taps cannot tell the band's two edges apart, so what lies there changes with a delay between taps.
        from_edge = (1 - np.abs(self._radians) / np.pi) / _ROLL_OFF
        roll_off = np.sin(np.pi / 2 * np.minimum(from_edge, 1)) ** 2
        to_spectrum = np.exp(-1j * np.outer(tap_cells, self._radians)) * roll_off / taps
        self.to_spectrum = ComplexProduct(to_spectrum)
        # Power has twice the signal's bandwidth, so two samples a cell hold all of it. The finer steps are
        # interpolated from those, once for each array. The band is symmetric, so this filter is real.
        to_halves = (to_spectrum @ self._to_response(np.arange(2 * self.cells) / 2, _TAPER)).real
        to_steps = np.fft.irfft(np.fft.rfft(np.eye(2 * self.cells))[:, :-1], _STEPS_A_CELL * self.cells)
        group_of = site.array_of if site.shared_clock else np.arange(len(site.ids))
        self.grouped = bool(np.bincount(group_of).max() > 1)
        for name, values in (
            ("radians", self._radians),
            ("to_halves", to_halves),
            ("to_steps", to_steps * _STEPS_A_CELL / 2),
            # The last row is the padding's, which belongs to no array.
            ("membership", np.append(group_of, -1)[:, None] == np.unique(group_of)),
        ):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def sampler(self, delays: Floats, taper: float = 0.0) -> ComplexProduct:
        """The product that turns a spectrum into the impulse response at `delays`, in cells."""
        return ComplexProduct(self._to_response(delays, taper))

    def forward(self, cir: Tensor, antenna: Tensor) -> Aligned:
        values = cir.transpose(2, 3).flatten(2)  # real parts, then imaginary parts
        # Squares of a raw scale could leave float32's range.
        largest = size = values.abs().amax(2, keepdim=True).clamp(min=1e-37)
        if self.grouped:
            member = self.membership[antenna]  # [batch, links, arrays]
            largest = (member * size).amax(1, keepdim=True).transpose(1, 2).clamp(min=1e-37)
            size = torch.maximum(member @ largest, size)
        values = values / size
        filtered = (torch.unflatten(values, 2, (2, -1)) @ self.to_halves).flatten(2)
        squares = filtered * filtered
        if self.grouped:
            squares = (member / member.sum(1, keepdim=True).clamp(min=1)).transpose(1, 2) @ squares
        arrival, peak, log_floor = self._first_arrival(torch.add(*squares.chunk(2, 2)))

        angle, gain = arrival * self.radians, peak.rsqrt()
        found = angle.cos() * gain, angle.sin() * gain, arrival, peak.log() + 2 * largest.log(), log_floor
        cos, sin, *levels = (member @ each for each in found) if self.grouped else found
        real, imag = self.to_spectrum(values)
        return Aligned(real * cos - imag * sin, real * sin + imag * cos, *levels)

    def _first_arrival(self, profile: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The arrival, peak and log floor [batch, rows, 1] of a power `profile` [batch, rows, half cells]."""
        steps = profile @ self.to_steps
        peak = steps.amax(2, keepdim=True).clamp(min=1e-12)
        steps = steps / peak
        log_floor = (steps.abs() + 1e-6).log().mean(2, keepdim=True)
        noise = (_NOISE_OVER_FLOOR * log_floor.exp()).clamp(max=0.6)
        # A soft count of the steps before the power first crosses the threshold. It moves smoothly with the
        # signal, where a hard crossing would jump. The steps go first, because ONNX Runtime sums along the
        # last axis ten times as slowly.
        excess = ((steps - noise).relu() / _THRESHOLD).flatten(0, 1).T
        count = (1 + (excess * excess * excess).cumsum(0)).reciprocal().sum(0)
        return count.view_as(peak) / _STEPS_A_CELL, peak, log_floor

    def _to_response(self, delays: Floats, taper: float) -> Complexes:
        weight = 1 - taper + taper * np.cos(self._radians)
        return np.asarray(weight[:, None] * np.exp(1j * np.outer(self._radians, delays)))
