"""Keeps parked devices and busy lanes from drowning the rest of a recording."""

import logging
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import binary_opening

from adapos.arrays import Bools, Floats
from adapos.errors import InputError
from adapos_training.placement import radius_of
from adapos_training.principal import principal_features, squared_change
from adapos_training.snapshots import FEWEST_SNAPSHOTS, Snapshots, track_ends

log = logging.getLogger(__name__)

_FEATURES = 64
_LAG_S = 1.0
_FEWEST_LAG = 4
_STILL_BELOW = 0.25  # of the change over the same lag while moving
_MOST_GROWTH = 2.5  # noise changes a snapshot as much in one step as over the lag; slow motion does not
_FEWEST_PARKED = 0.1  # a smaller share does no harm
_LABELS_KEPT = 10  # one in so many of those at a stop
_CELLS_A_RADIUS = 5
_MOST_CROWDING = 3.0  # times the median patch


def without_stops(snapshots: Snapshots) -> Snapshots:
    """Cut out where devices stand still, and close the gaps in time, as if they had driven on."""
    if len(snapshots.steps) < FEWEST_SNAPSHOTS:
        return snapshots
    parked = _parked(snapshots)
    if parked.mean() < _FEWEST_PARKED:
        return snapshots
    kept = ~parked
    kept[np.flatnonzero(parked & snapshots.labelled)[::_LABELS_KEPT]] = True
    # A survey point is often labelled once, in the middle of a stop.
    labelled = np.flatnonzero(snapshots.labelled)
    kept[labelled[np.diff(labelled, prepend=-2) > 1]] = True
    if kept.sum() < FEWEST_SNAPSHOTS:
        raise InputError("the devices stand still for nearly all of the recording; record while they move")
    log.info("Left out %d of %d snapshots, at which the devices stood still.", (~kept).sum(), len(kept))
    interval_s = np.nan_to_num(np.diff(snapshots.time_s, prepend=np.nan))
    cut_s = np.cumsum(np.where(kept | (np.diff(snapshots.track, prepend=-1) != 0), 0.0, interval_s))
    track = np.unique(snapshots.track[kept], return_inverse=True)[1]
    return replace(snapshots[kept], time_s=(snapshots.time_s - cut_s)[kept], track=track)


def chances(places: Floats) -> Floats:
    """[snapshots] how readily to draw each of `places`, so that no patch of floor gets far over its share."""
    cell = np.floor(places / (radius_of(places) / _CELLS_A_RADIUS + 1e-12))
    _, patch, count = np.unique(cell, axis=0, return_inverse=True, return_counts=True)
    weight: Floats = np.minimum(1.0, _MOST_CROWDING * np.median(count) / count[patch])
    return weight


def _parked(snapshots: Snapshots) -> Bools:
    """[snapshots] those whose channel stays the same for a second, but for noise."""
    torch.manual_seed(0)
    features, present = principal_features(snapshots, _FEATURES)
    interval_s = np.diff(snapshots.time_s)[snapshots.steps]
    lag = max(_FEWEST_LAG, round(_LAG_S / np.median(interval_s[interval_s > 0])))
    rows, (first, last) = np.arange(len(snapshots)), track_ends(snapshots.track)

    def change(over: int) -> Floats:
        """The mean, over the snapshots round each one, of the change across `over` steps."""
        start = np.maximum(first, np.minimum(rows - over // 2, last - over))
        each = squared_change(features, present, start, np.minimum(start + over, last)).numpy()
        window = np.clip(rows[:, None] + np.arange(-2, 3), first[:, None], last[:, None])
        return np.asarray(np.ma.masked_invalid(each[window]).mean(1).filled(np.nan))

    slow, quick = change(lag), change(1)
    moving = np.nanquantile(slow, 0.97)
    still = (slow < _STILL_BELOW * moving) & (slow <= _MOST_GROWTH * quick) & (last - first >= lag)
    parked: Bools = binary_opening(still, np.ones(lag))
    return parked
