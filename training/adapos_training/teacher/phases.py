"""Estimates each antenna's fixed phase from its array's first arrivals."""

from dataclasses import replace
from itertools import product

import numpy as np

from adapos.arrays import Complexes, Floats
from adapos_training.teacher.bearings import Bearings, elements_of, find_bearings

_ROUNDS = 4  # of weighting each snapshot by its match, which leaves out the echoes
_SHARPNESS = 6  # a wave front whose match is 0.9 then counts half
_CLEARLY_MIRRORED = 1.3  # times the match of the elements as they are listed


def rephased(bearings: Bearings, direction: Floats | None) -> tuple[Bearings, Floats]:
    """The bearings with the antennas' phases taken out, and those phases [antennas] in radians.

    `direction` [snapshots, arrays, 3] leads to the device. Without it, each array is made to look straight at
    its usual arrival, and its cosines are off by a constant. An array that is mirrored is turned round.
    """
    phase, sign = np.zeros(bearings.response.shape[1]), np.ones(len(bearings.axis))
    for array in np.unique(bearings.array).tolist():
        (members, offset), own = elements_of(bearings.site, array), bearings.array == array
        response, axis = bearings.response[:, members], bearings.axis[own]
        if direction is None:
            phase[members] = _common_front(response)[0]
            continue
        best = -1.0
        for signs in product((1, -1), repeat=len(axis)):
            hung = offset - (offset @ axis.T * (1 - np.array(signs))) @ axis
            front, match = _common_front(response * np.exp(-2j * np.pi * direction[:, array] @ hung.T))
            if match > _CLEARLY_MIRRORED * best:
                best, phase[members], sign[own] = match, front, signs
    found = find_bearings(bearings.site, bearings.response * np.exp(-1j * phase).astype(np.complex64))
    cosine = np.where(np.isnan(bearings.cosine), np.nan, found.cosine)
    return replace(bearings, axis=found.axis * sign[:, None], cosine=cosine), phase


def _common_front(response: Complexes) -> tuple[Floats, float]:
    """The phases [elements] that many of `response` [snapshots, elements] share, and how well they match."""
    unit = response / (np.linalg.norm(response, axis=1, keepdims=True) + 1e-12)
    weight = np.ones(len(unit))
    for _ in range(_ROUNDS):
        front = np.linalg.eigh((unit.T * weight) @ unit.conj())[1][:, -1]
        weight = np.abs(unit @ front.conj()) ** _SHARPNESS
    return np.angle(front * front.sum().conj()), float(weight.mean())
