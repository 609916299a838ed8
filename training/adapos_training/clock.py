"""Checks the site file's claim that all links share one time axis."""

import logging
from dataclasses import replace

import numpy as np
import torch

from adapos_training.network.alignment import Alignment
from adapos_training.snapshots import Snapshots

log = logging.getLogger(__name__)

_STEPS = 500
_JUMP_CELLS = 0.3


def with_checked_clock(snapshots: Snapshots) -> Snapshots:
    """The same snapshots, with `shared_clock` false if the arrays' arrival times jump about on their own."""
    site = snapshots.site
    if not site.shared_clock or len(site.array_names) < 2 or len(snapshots.steps) < _STEPS / 5:
        return snapshots
    unshared = site.changed(shared_clock=False)
    alignment = Alignment(unshared, snapshots.window.taps)
    rows = snapshots.steps[:: 1 + len(snapshots.steps) // _STEPS]
    heads = np.unique(site.array_of, return_index=True)[1]
    both = (snapshots.mask[rows] & snapshots.mask[rows + 1])[:, heads]
    now, then = (alignment(*snapshots.in_site_order(each)) for each in (rows, rows + 1))
    jump = np.where(both, (then.arrival - now.arrival)[:, heads, 0].numpy(), np.nan)
    own, between = (np.abs(part[np.isfinite(part)]) for part in (jump, np.diff(jump)))
    if len(between) < _STEPS / 5 or np.quantile(between, 0.25) < max(_JUMP_CELLS, np.quantile(own, 0.25)):
        return snapshots

    # They also jump if the device does. Then its channel is no more like the next one than like any other.
    to_profile = alignment.sampler(np.arange(alignment.cells, dtype=float))
    first, second = (to_profile.power(torch.cat([links.real, links.imag], 2)).sqrt() for links in (now, then))
    if (first - second).abs().mean() > 0.95 * (first - second.roll(len(rows) // 2, 0)).abs().mean():
        return snapshots
    log.warning(
        "The site file says shared_clock, but each array's arrival time jumps on its own from one snapshot "
        "to the next. Training goes on as if shared_clock were false."
    )
    return replace(snapshots, window=replace(snapshots.window, site=unshared))
