"""What the receivers make of the paths: a window of taps or subcarriers, with a real radio's unknowns."""

import numpy as np

from adapos.arrays import Bools, Complexes, Floats
from adapos.simulator.paths import Paths
from adapos.simulator.setup import Setup

_POWER_SPREAD_DB = 1.5  # of the device, from one snapshot to the next
_OWN_GAIN_SPREAD_DB = 3.0  # of each link, where there is no shared clock


def receive(setup: Setup, paths: Paths, rng: np.random.Generator) -> tuple[Complexes, Bools, Floats | None]:
    """Values [snapshots, antennas, taps], and the mask and `delay_s` [snapshots, antennas] of a recording."""
    site = setup.site
    count, antennas, _ = paths.delay_s.shape
    arrays = (count, setup.arrays)

    arrival_s = paths.delay_s + rng.normal(0, setup.jitter_s, arrays)[:, site.array_of, None]
    first_s = arrival_s.min(-1)
    if setup.shared_clock:
        opens_s = first_s.min(1, keepdims=True) - _lead_s(setup, (count, 1), rng)
    else:
        opens_s = first_s - _lead_s(setup, (count, antennas), rng)
    delay_s = None
    if setup.delays:
        later_s = np.floor((first_s - first_s.min(1, keepdims=True)) / site.tap_s) * site.tap_s
        opens_s = opens_s + later_s
        delay_s = later_s + rng.uniform(0, 100, (count, 1)) * site.tap_s  # the axis has no known origin

    gain = paths.gain * np.exp(2j * np.pi * rng.random(arrays))[:, site.array_of, None]
    gain *= 10 ** (rng.normal(0, _POWER_SPREAD_DB, (count, 1, 1)) / 20)
    values = sample(setup, Paths(arrival_s - opens_s[..., None], gain))

    # The inverse transform averages over subcarriers, so this gives both domains the same noise in a tap.
    noise_power = 10 ** (-setup.snr_db / 10) * (setup.taps if setup.domain == "cfr" else 1)
    noise = rng.standard_normal((*values.shape, 2), np.float32).view(np.complex64)[..., 0]
    values += (noise_power / 2) ** 0.5 * noise
    if not setup.shared_clock:
        values *= 10 ** (rng.normal(0, _OWN_GAIN_SPREAD_DB, (count, antennas, 1)) / 20)

    mask = (rng.random(arrays) >= setup.lost)[:, site.array_of]
    values[~mask] = 0
    return values, mask, delay_s


def sample(setup: Setup, paths: Paths) -> Complexes:
    """[snapshots, antennas, taps] the noiseless channel, for delays that count from the first tap.

    With gain g and delay t, a path adds g sinc(k - B t) to tap k, and g exp(-j 2 pi f t) at the offset f.
    """
    delay_taps = (paths.delay_s / setup.site.tap_s).astype(np.float32)[..., None]
    if offsets_hz := setup.site.subcarriers_hz:
        angle = delay_taps * (-2 * np.pi * setup.site.tap_s * np.array(offsets_hz)).astype(np.float32)
        shape = np.cos(angle) + 1j * np.sin(angle)
    else:
        shape = np.sinc(np.arange(setup.taps, dtype=np.float32) - delay_taps)
    values: Complexes = (paths.gain.astype(np.complex64)[..., None, :] @ shape)[..., 0, :]
    return values


def _lead_s(setup: Setup, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """How long after the window opens the first path arrives. It varies, as the device's clock is unknown."""
    least, most = (0.1, 0.25) if setup.domain == "cir" else (-0.075, 0.075)
    return rng.uniform(least, most, shape) * min(setup.taps - 1, 32) * setup.site.tap_s
