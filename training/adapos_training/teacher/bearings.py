"""The direction from which each array's first arrival came."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from adapos.arrays import Complexes, Floats, Ints
from adapos.site import LIGHT_M_S, Site

_DIRECTIONS = 1500
_LEAST_EXTENT = 0.05  # in wavelengths; an array that is thinner along an axis sees no angle on it


@dataclass(frozen=True)
class Bearings:
    """Cosines between the direction to the device and a level axis of an array.

    A wall array has one such axis, and cannot tell front from back; a ceiling array has two.
    """

    array: Ints  # [axes] index of the array
    axis: Floats  # [axes, 3] unit vectors
    cosine: Floats  # [snapshots, axes] NaN where too few of the array's links are present
    site: Site
    response: Complexes  # [snapshots, antennas] from which they were found

    def __getitem__(self, rows: Ints) -> Self:
        return replace(self, cosine=self.cosine[rows], response=self.response[rows])


def find_bearings(site: Site, response: Complexes) -> Bearings:
    """`response` is [snapshots, antennas], zero where a link is missing."""
    arrays, axes, cosines = [], [], []
    for array in range(len(site.array_names)):
        members, offset = elements_of(site, array)
        if len(members) < 2 or not site.phase:
            continue
        _, extent, level_axes = np.linalg.svd(offset * (1, 1, 0) / len(members) ** 0.5, full_matrices=False)
        if extent[0] <= _LEAST_EXTENT:
            continue
        direction = _beamform(response[:, members], 2 * np.pi * offset)
        for axis in level_axes[extent > _LEAST_EXTENT]:
            heard = np.where(response[:, members] != 0, offset @ axis, np.nan)
            spanned = np.fmax.reduce(heard, 1) - np.fmin.reduce(heard, 1) > _LEAST_EXTENT
            arrays.append(array)
            axes.append(axis)
            cosines.append(np.where(spanned, direction @ axis, np.nan))
    shape = len(arrays), len(response)
    cosine = np.reshape(cosines, shape).T
    return Bearings(np.array(arrays, int), np.reshape(axes, (-1, 3)), cosine, site, response)


def elements_of(site: Site, array: int) -> tuple[Ints, Floats]:
    """The array's antennas [elements], and their offsets [elements, 3] from its centre, in wavelengths."""
    members = np.flatnonzero(site.array_of == array)
    offset = site.positions_m[members] * site.carrier_hz / LIGHT_M_S
    return members, offset - offset.mean(0)


def _beamform(response: Complexes, radians: Floats) -> Floats:
    """The best plane wave's direction [snapshots, 3].

    `radians` [elements, 3] is each element's offset from the centre, times 2 pi / wavelength.
    """
    index = np.arange(_DIRECTIONS) + 0.5
    up, around = 1 - 2 * index / _DIRECTIONS, np.pi * (1 + 5**0.5) * index
    grid = np.stack([np.sqrt(1 - up**2) * np.cos(around), np.sqrt(1 - up**2) * np.sin(around), up], 1)
    steering = np.exp(-1j * radians @ grid.T).astype(np.complex64)
    blocks = np.array_split(response, 1 + len(response) // 2000)
    direction: Floats = grid[np.concatenate([np.abs(block @ steering).argmax(1) for block in blocks])]
    for _ in range(2):  # what phase slope is left across the array is the grid's error
        steered = response * np.exp(-1j * direction @ radians.T)
        beam = steered.mean(1, keepdims=True)
        slope = (steered * beam.conj()).imag / (np.abs(beam) ** 2 + 1e-12) @ np.linalg.pinv(radians, 1e-2).T
        direction += slope.clip(-0.1, 0.1)
    return direction
