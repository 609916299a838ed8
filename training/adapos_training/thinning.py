"""Keeps parked devices and busy lanes from drowning the rest of a recording."""

import logging
from dataclasses import replace

import numpy as np
from scipy.fft import fft
from scipy.ndimage import binary_opening

from adapos.arrays import Bools, Floats, Ints
from adapos.errors import InputError
from adapos_training.placement import radius_of
from adapos_training.snapshots import FEWEST_SNAPSHOTS, Snapshots, track_ends

log = logging.getLogger(__name__)

_LAG_S = 1.0
_FEWEST_LAG = 4
_STILL_BELOW = 0.2  # of the change over the same lag while moving
_MOST_GROWTH = 2.5  # noise changes a snapshot as much in one step as over the lag; slow motion does not
_FEWEST_PARKED = 0.1  # a smaller share does no harm
_LABELS_KEPT = 10  # one in so many at a stop, where labels are what training will learn from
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
    labelled = np.flatnonzero(snapshots.labelled)
    if snapshots.labelled[kept].mean() > 0.5:
        kept[labelled[::_LABELS_KEPT]] = True
    kept[labelled[np.diff(labelled, prepend=-2) > 1]] = True  # a survey point is labelled during a stop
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
    interval_s = np.diff(snapshots.time_s)[snapshots.steps]
    lag = max(_FEWEST_LAG, round(_LAG_S / np.median(interval_s[interval_s > 0])))
    rows, (first, last) = np.arange(len(snapshots)), track_ends(snapshots.track)
    around = np.clip(rows[:, None] + np.arange(-2, 3), first[:, None], last[:, None])

    def change(over: int) -> Floats:
        """The median, of the snapshots round each one, of the change across `over` steps."""
        start = np.maximum(first, np.minimum(rows - over // 2, last - over))
        end = np.minimum(start + over, last)
        each = np.concatenate(
            [_unlikeness(snapshots, start[block], end[block]) for block in snapshots.blocks()]
        )
        return np.asarray(np.median(each[around], 1))

    slow, quick = change(lag), change(1)
    still = (slow < _STILL_BELOW * np.quantile(slow, 0.95)) & (slow <= _MOST_GROWTH * quick + 1e-6)
    parked: Bools = binary_opening(still, np.ones(lag, bool))
    return parked


def _unlikeness(snapshots: Snapshots, first: Ints, second: Ints) -> Floats:
    """[pairs] one minus the cosine between the magnitudes of two snapshots' spectra, over their shared links.

    No clock or oscillator changes those, and fading changes them within a wavelength.
    """
    shared = snapshots.mask[first] & snapshots.mask[second]
    gain_axes = (1, 2) if snapshots.site.shared_clock else (2,)
    spectra = []
    for rows in (first, second):
        spectrum = np.abs(fft(snapshots.cir[rows])) * shared[..., None]
        spectra.append(spectrum / np.maximum(spectrum.mean(gain_axes, keepdims=True), 1e-37))
    one, other = spectra
    products = [np.einsum("sat,sat->s", a, b) for a, b in ((one, other), (one, one), (other, other))]
    return np.asarray(1 - products[0] / np.sqrt(products[1] * products[2] + 1e-12))
