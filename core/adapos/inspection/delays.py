"""Whether the signal lies in the tap window, the right way round, with its delays intact."""

from collections.abc import Iterator

import numpy as np

from adapos.inspection.sample import Finding, Sample
from adapos.site import LIGHT_M_S

_FEWEST_TAPS = 8
_MOST_AT_AN_EDGE = 0.05
_ECHO_CELLS = 12


def check_delays(sample: Sample) -> Iterator[Finding]:
    site = sample.recording.site
    # The magnitudes of subcarriers keep no delay.
    if sample.cir.shape[2] < _FEWEST_TAPS or (sample.recording.domain == "cfr" and not site.phase):
        return
    if sample.used.any() and (share := 1 - sample.heard.sum() / sample.used.sum()) > 0.5:
        yield Finding(
            "window", f"{share:.0%} of the links look like noise. The signal is weak, or outside the window."
        )
    if sample.heard.any():
        for check in (_edges, _reversed, _halves_swapped, _aligned):
            yield from check(sample)


def _edges(sample: Sample) -> Iterator[Finding]:
    taps = sample.cir.shape[2]
    peak = sample.power[sample.heard].argmax(1)
    for edge, at_it, cure in (
        ("first tap", peak == 0, "earlier"),
        ("last taps", peak >= taps - max(1, taps // 16), "later, or longer"),
    ):
        if at_it.mean() > _MOST_AT_AN_EDGE:
            yield Finding(
                "window",
                f"{at_it.mean():.0%} of the links peak in the {edge}, so part of the signal lies outside the "
                f"window. The window should be {cure}.",
            )


def _reversed(sample: Sample) -> Iterator[Finding]:
    """Echoes follow the strongest path. The other sign of phase puts those of a `cfr` ahead of it."""
    site, taps = sample.recording.site, sample.cir.shape[2]
    cell_taps = max(1.0, 1 / (site.bandwidth_hz * site.tap_s))
    lags = np.arange(round(2 * cell_taps), min(round(_ECHO_CELLS * cell_taps), taps // 2))
    power = sample.power[sample.heard]
    peak = power.argmax(1)[:, None]
    before, after = (np.take_along_axis(power, (peak + way * lags) % taps, 1).sum(1) for way in (-1, 1))
    if len(power) >= 20 and (before > 1.2 * after).mean() > max(0.5, 3 * (after > 1.2 * before).mean()):
        cause = (
            "The phase has the other sign (import with --conjugate), or the subcarriers are in reverse order."
            if sample.recording.domain == "cfr"
            else "Are the taps in reverse order, or made from subcarriers with the other sign of phase?"
        )
        yield Finding("reversed", f"The echoes come before the strongest path. {cause}")


def _halves_swapped(sample: Sample) -> Iterator[Finding]:
    """A response runs smoothly over the carrier and jumps between the band's ends, unless it is rotated."""
    offsets_hz = sample.recording.site.subcarriers_hz
    if sample.recording.domain != "cfr" or not offsets_hz or len(offsets_hz) < 16:
        return
    cfr = sample.recording.values[sample.heard][:, np.argsort(offsets_hz)].astype(np.complex128)
    cfr /= np.linalg.norm(cfr, axis=1, keepdims=True)
    following = np.roll(cfr, -1, 1)
    slope = np.exp(1j * np.angle((following * cfr.conj()).sum(1, keepdims=True)))
    jump = np.mean(np.abs(following - cfr * slope) ** 2, 0)
    middle = len(jump) // 2
    usual = np.median(jump)
    # One value between two jumps is an empty or leaking carrier, and no seam.
    seam, beside = np.sort(jump[middle - 2 : middle + 2])[[-1, -2]]
    if seam > 2 * max(beside, usual) and jump[-1] < (seam + 2 * usual) / 3:
        yield Finding(
            "order",
            "The response jumps at the carrier, and runs on smoothly from one end of the band to the other. "
            "The halves of the band seem swapped: check --subcarrier-order, or subcarriers_hz.",
        )


def _aligned(sample: Sample) -> Iterator[Finding]:
    recording, site = sample.recording, sample.recording.site
    places_m = site.positions_m[np.isfinite(site.positions_m[:, 0])]
    cell_m = LIGHT_M_S * max(site.tap_s, 1 / site.bandwidth_hz)
    if not site.shared_clock or recording.delay_s is not None or not len(places_m):
        return
    if np.linalg.norm(np.ptp(places_m, axis=0)) < 3 * cell_m:
        return
    first = (sample.power > 0.25 * sample.power.max(2, keepdims=True)).argmax(2)[sample.heard]
    if len(first) >= 100 and np.bincount(first).max() > 0.9 * len(first):
        yield Finding(
            "aligned",
            "Nearly all links start at the same tap, however far their antenna is. Give each link's delay_s, "
            "or set shared_clock to false. In Sionna, pass normalize_delays=False.",
        )
