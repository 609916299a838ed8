"""What a factory does to a clean recording. Each hardship is seeded, and keeps the labels for scoring."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from adapos import Recording
from adapos.arrays import Complexes, Floats
from adapos.taps import delay

_LONGEST_CABLE_S = 100e-9
_DEVICES = 50
_PARKED = 0.8
_LEG_S = (8.0, 40.0)
_ID_LASTS_S = 120.0
_NOISE_UNDER_PEAK_DB = 30.0


def uncalibrated(recording: Recording, rng: Generator) -> Recording:
    """Each array gets a fixed delay, and each antenna a fixed phase."""
    site = recording.site
    delay_s = rng.uniform(0, _LONGEST_CABLE_S, len(site.array_names))[site.array_of]
    turn = np.exp(2j * np.pi * rng.random((len(site.ids), 1)))
    return replace(recording, values=(delayed(recording, delay_s) * turn).astype(np.complex64))


def magnitudes(recording: Recording, rng: Generator) -> Recording:
    """The phases are lost, and the site file does not say so."""
    return replace(recording, values=np.abs(recording.values).astype(np.complex64))


def fleet(recording: Recording, rng: Generator) -> Recording:
    """One drive, shared out among devices that park between legs and change their ids.

    A parked device repeats its last channel, with a new clock, gain, phase and noise each time.
    """
    assert recording.time_s is not None
    order = np.argsort(recording.time_s)
    interval_s = float(np.median(np.diff(recording.time_s[order])))
    parts = []
    for device, own in enumerate(np.array_split(order, _DEVICES)):
        stops = np.cumsum(rng.uniform(*_LEG_S, len(own)) / interval_s).astype(int)
        legs = np.split(own, stops[stops < len(own)])
        rests = [int(len(leg) * _PARKED / (1 - _PARKED) * rng.uniform(0.3, 1.7)) for leg in legs]
        rows = np.concatenate([np.pad(leg, (0, rest), "edge") for leg, rest in zip(legs, rests, strict=True)])
        part, again = recording[rows], np.diff(rows, prepend=-1) == 0
        part.values[again] = _heard_again(part[again], rng)
        assert part.time_s is not None
        time_s = np.cumsum(np.where(again, interval_s, np.diff(part.time_s, prepend=part.time_s[0])))
        session = ((time_s + rng.uniform(0, _ID_LASTS_S)) // _ID_LASTS_S).astype(int)
        parts.append(replace(part, time_s=time_s, device=np.strings.add(f"{device}-", session.astype(str))))
    return Recording.join(parts)


HARDSHIPS: dict[str, Callable[[Recording, Generator], Recording]] = {
    hardship.__name__: hardship for hardship in (uncalibrated, magnitudes, fleet)
}


def delayed(recording: Recording, delay_s: Floats) -> Complexes:
    """The taps, later by `delay_s`, which is [antennas] or [snapshots, antennas]."""
    by_taps = np.broadcast_to(delay_s / recording.site.tap_s, recording.mask.shape)
    return delay(recording.values, by_taps, recording.values.shape[2])


def _heard_again(recording: Recording, rng: Generator) -> Complexes:
    site, count = recording.site, len(recording)
    arrays = count, len(site.array_names)
    delay_s = site.tap_s * rng.uniform(-1, 1, (count, 1)) + rng.normal(0, 1e-9, arrays)[:, site.array_of]
    gain = np.exp(2j * np.pi * rng.random(arrays))[:, site.array_of] * 10 ** rng.normal(0, 0.075, (count, 1))
    noise = rng.normal(size=(*recording.values.shape, 2)) @ [1, 1j] / 2**0.5
    level = np.median(np.abs(recording.values).max(2)) * 10 ** (-_NOISE_UNDER_PEAK_DB / 20)
    values: Complexes = delayed(recording, delay_s) * gain[..., None] + level * noise
    return values
