"""Whether each array's phases point at the labels, as the site file's positions and sign say they must."""

from collections.abc import Iterator

import numpy as np

from adapos.arrays import Floats, Ints
from adapos.inspection.sample import Finding, Sample, named
from adapos.site import LIGHT_M_S

_FEWEST_LABELS = 20
_WIDEST_WAVELENGTHS = 20  # across an array; beyond it, a label's own error would scramble the phases
_POINTING = 0.3  # on a scale from chance at 0 to a lone plane wave at 1
_CLEARLY_BETTER = 0.15


def check_phases(sample: Sample) -> Iterator[Finding]:
    """`sample` has labels."""
    site = sample.recording.site
    mirrored, lost, judged = [], [], 0
    for array, name in enumerate(site.array_names if site.phase else ()):
        members = np.flatnonzero((site.array_of == array) & np.isfinite(site.positions_m[:, 0]))
        if (fits := _fits(sample, members)) is None:
            continue
        as_given, turned = fits
        judged += 1
        if turned > max(_POINTING, as_given + _CLEARLY_BETTER):
            mirrored.append(name)
        elif as_given < _POINTING / 2:
            lost.append(name)
    if mirrored and len(mirrored) + len(lost) == judged:
        yield Finding(
            "conjugated",
            f"The phases of {named(mirrored)} point to the mirror image of the labels. Either the phase has "
            "the other sign (import with --conjugate), or the elements are listed the wrong way round.",
        )
    elif mirrored:
        yield Finding("mirrored", f"The elements of {named(mirrored)} are listed the wrong way round.")
    if lost:
        yield Finding(
            "uncalibrated",
            f"The phases of {named(lost)} do not point at the labels. Check the calibration, the order of "
            "the elements and the coordinates, unless the direct path is blocked.",
        )


def _fits(sample: Sample, members: Ints) -> tuple[float, float] | None:
    """How well the array points at the labels as it is described, and when mirrored about its centre."""
    site, labels_m = sample.recording.site, sample.recording.position_m
    rows = np.flatnonzero(sample.heard[:, members].sum(1) >= 2)
    if labels_m is None or len(rows) < _FEWEST_LABELS:
        return None
    centre_m = site.positions_m[members].mean(0)
    offset = (site.positions_m[members] - centre_m) * site.carrier_hz / LIGHT_M_S  # in wavelengths
    if not 0.2 < np.linalg.norm(np.ptp(offset[:, :2], axis=0)) < _WIDEST_WAVELENGTHS:
        return None

    # Links with time axes of their own share no tap, so each is read at its own peak.
    links = np.ix_(rows, members)
    apart = sample.recording.delay_s is not None or not site.shared_clock
    power = sample.power[links] if apart else sample.power[links].sum(1, keepdims=True)
    response = np.take_along_axis(sample.cir[links], power.argmax(2, keepdims=True), 2)[..., 0]
    phase = np.exp(1j * np.angle(response)) * sample.heard[links]
    count = np.abs(phase).sum(1)
    height_m = min(1.0, centre_m[2]) if site.device_height_m is None else site.device_height_m
    ray_m = np.pad(labels_m[rows], ((0, 0), (0, 1)), constant_values=height_m) - centre_m
    direction = ray_m / (np.linalg.norm(ray_m, axis=1, keepdims=True) + 1e-9)

    def fit(elements: Floats) -> float:
        """The mean cosine of the pairs' errors in phase. An element nearer to the device leads."""
        beam = (phase * np.exp(-2j * np.pi * direction @ elements.T)).sum(1)
        return float((np.abs(beam) ** 2 - count).sum() / max(1.0, (count * (count - 1)).sum()))

    return fit(offset), max(fit(-offset), fit(offset * (-1, -1, 1)))
