"""Removes the delay that all links share, as the DICHASUS preprocessing does. It exports to ONNX."""

import numpy as np
import torch
from torch import Tensor, nn

from adapos.site import Site
from adapos_training.network.alignment import ComplexProduct


class Centring(nn.Module):
    """Rotates the taps until the centroid of their power lies a quarter of the way into the window.

    The circular centroid is the mean phase step from one subcarrier to the next. Links that share a clock
    move together, which keeps their differences in arrival time; other links move one by one.
    """

    radians: Tensor
    dial: Tensor

    def __init__(self, site: Site, taps: int) -> None:
        super().__init__()
        self.shared_clock = site.shared_clock
        turns = np.fft.fftfreq(taps)
        fourier = np.fft.fft(np.eye(taps))
        self.to_spectrum = ComplexProduct(fourier)
        self.to_taps = ComplexProduct(fourier.conj().T / taps)
        angle = 2 * np.pi * (np.arange(taps) - taps // 4) / taps
        dial = np.stack([np.cos(angle), np.sin(angle)], 1)
        self.register_buffer("dial", torch.tensor(dial, dtype=torch.float32), persistent=False)
        self.register_buffer("radians", torch.tensor(turns * taps, dtype=torch.float32), persistent=False)

    def forward(self, cir: Tensor) -> tuple[Tensor, Tensor]:
        """`cir` [batch, links, taps, 2] gives real and imaginary parts [batch, links, taps] of size about 1.

        A link of zeros stays so, and moves no other.
        """
        values = cir.transpose(2, 3).flatten(2)  # real parts, then imaginary parts
        size = values.abs().amax(2, keepdim=True)
        if self.shared_clock:
            size = size.amax(1, keepdim=True)
        values = values / size.clamp(min=1e-37)
        pointer = torch.unflatten(values.square(), 2, (2, -1)).sum(2) @ self.dial
        if self.shared_clock:
            pointer = pointer.sum(1, keepdim=True)
        angle = torch.atan2(pointer[..., 1:], pointer[..., :1] + 1e-12) * self.radians
        cos, sin = angle.cos(), angle.sin()
        real, imag = self.to_spectrum(values)
        real, imag = self.to_taps(torch.cat([real * cos - imag * sin, real * sin + imag * cos], 2))
        return real, imag
