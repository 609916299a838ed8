"""Measures each array's first arrival in each snapshot: when it came, how strong, and from where."""

from dataclasses import dataclass

import numpy as np
import torch

from adapos.arrays import Complexes, Floats
from adapos.site import LIGHT_M_S
from adapos_training.network.alignment import Alignment
from adapos_training.snapshots import Snapshots

_STEP_CELLS = 0.125
_REACH_CELLS = 2.0  # how far ahead of the network's alignment a weaker path is looked for
_SEARCH_CELLS = 12.0
_TAPER = 0.3
_LEAST_POWER = 0.015  # of the peak; well above the taper's sidelobes
_LEAST_POWER_OF_MAGNITUDES = 0.05  # whose sidelobes have lost their signs, so that no taper cancels them
_OVER_NOISE = 22.0  # times the 30th percentile of one link's power, which noise seldom passes
_EDGE_STEPS = 6


@dataclass(frozen=True)
class Arrivals:
    """NaN, or zero for `response`, where an array is missing or hears nothing above its noise."""

    range_m: Floats  # [snapshots, arrays] the delay as a distance, plus the snapshot's unknown clock offset
    log_power: Floats  # [snapshots, arrays] of the first peak, plus the snapshot's unknown gain
    response: Complexes  # [snapshots, antennas] on the first peak's rising edge, ahead of most echoes


def find_arrivals(snapshots: Snapshots) -> Arrivals:
    """The first peak that stands clear of the sidelobes and the noise."""
    site = snapshots.site
    alignment = Alignment(site, snapshots.window.taps)
    delays = np.arange(-_REACH_CELLS, min(_SEARCH_CELLS, 2 + alignment.cells / 2), _STEP_CELLS)
    near_arrival = alignment.sampler(delays, _TAPER)
    whole_window = alignment.sampler(np.arange(alignment.cells, dtype=float), _TAPER)
    members = torch.tensor(site.array_of == np.arange(len(site.array_names))[:, None]).float()
    parts = []
    for rows in snapshots.blocks():
        cir, antenna = snapshots.in_site_order(rows)
        links, present = alignment(cir, antenna), antenna >= 0
        spectrum = torch.cat([links.real, links.imag], 2)
        response = torch.complex(*near_arrival(spectrum))
        elements = (present.float() @ members.T)[..., None]
        mean = members * present[:, None] / elements
        power = mean @ near_arrival.power(spectrum)
        level = torch.tensor(_LEAST_POWER if site.phase else _LEAST_POWER_OF_MAGNITUDES)
        if alignment.cells >= _SEARCH_CELLS:  # in a shorter window, no tap is sure to hold only noise
            noise = (mean @ whole_window.power(spectrum)).quantile(0.3, dim=2, keepdim=True)
            level = level + noise * (1 + _OVER_NOISE / elements**0.75)

        inner = power[..., 1:-1]
        peaks = (inner >= power[..., :-2]) & (inner >= power[..., 2:]) & (inner > level)
        peak, found = 1 + peaks.byte().argmax(2, keepdim=True), peaks.any(2, keepdim=True)
        before, at, after = (
            power.take_along_dim(peak + shift, 2).clamp(min=1e-12).log() for shift in (-1, 0, 1)
        )
        vertex = ((before - after) / (2 * (before - 2 * at + after))).nan_to_num().clamp(-1, 1)
        cells = mean @ links.arrival + delays[0] + (peak + vertex) * _STEP_CELLS
        edge = response.take_along_dim((peak - _EDGE_STEPS).clamp(min=0)[:, site.array_of], 2)
        parts.append(
            (
                cells.where(found, torch.nan),
                (at + mean @ links.log_peak).where(found, torch.nan),
                edge * present[..., None] * found[:, site.array_of],
            )
        )
    cells, log_power, response = (torch.cat(part)[..., 0] for part in zip(*parts, strict=True))
    return Arrivals(
        cells.double().numpy() * alignment.cell_s * LIGHT_M_S, log_power.numpy(), response.numpy()
    )
