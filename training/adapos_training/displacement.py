"""Moves a snapshot a little, by changing each link as the direct path would change.

A recording covers lines, and devices will drive between them. This fills in what lies between.
"""

import torch
from torch import Tensor
from torch.nn import functional

from adapos.site import LIGHT_M_S, Site


def displaced(cir: Tensor, antenna: Tensor, site: Site, device_m: Tensor, by_m: Tensor) -> Tensor:
    """`cir` [batch, links, taps, 2] had each device gone from `device_m` [batch, 3] by `by_m`."""
    ray_m = device_m[:, None] - torch.tensor(site.positions_m, device=cir.device)[antenna]
    longer_m = ((ray_m + functional.pad(by_m, (0, 1))[:, None]).norm(dim=2) - ray_m.norm(dim=2)).float()
    frequency_hz = site.carrier_hz + torch.fft.fftfreq(cir.shape[2], site.tap_s, device=cir.device)
    angle = longer_m[..., None] * frequency_hz * (-2 * torch.pi / LIGHT_M_S)
    spectrum = torch.fft.fft(torch.view_as_complex(cir)) * torch.complex(angle.cos(), angle.sin())
    return torch.view_as_real(torch.fft.ifft(spectrum))
