"""Finds out whether the radios add fixed delays and phases of their own, and takes them out."""

from dataclasses import dataclass, replace

import numpy as np

from adapos.arrays import Floats
from adapos.site import LIGHT_M_S
from adapos_training.placement import radius_of
from adapos_training.teacher import offsets
from adapos_training.teacher.anchoring import Anchored
from adapos_training.teacher.geometry import Geometry, sample
from adapos_training.teacher.overlay import Overlays, play_m
from adapos_training.teacher.phases import rephased

CLEAR_GAIN = 0.15  # in the mean log likelihood of a snapshot
_ECHO_GAIN = (
    0.1  # of the same; offsets gain nearly this much on perfect radios, by taking up the echoes' bias
)
_FINAL_SLACKS = (1.0,) * 16  # where few paths are direct, the delays take this long to come to rest


@dataclass(frozen=True)
class Calibration:
    anchored: Anchored  # its geometry holds the offsets
    places: Floats  # [nodes, 2] in metres
    play: float  # how far the places could move with other offsets and fit about as well, over their radius
    delay_ns: Floats  # [stations] after the earliest; NaN where the delays are taken as equal
    phase_deg: Floats  # [antennas] from each array's mean; NaN where the phases are taken as equal

    @property
    def evidence(self) -> float:
        return self.anchored.evidence(self.places)

    def blames_only(self, station: int) -> bool:
        """Whether all the other stations could pass for calibrated."""
        others_ns = np.delete(self.delay_ns, station)
        spread_m = (np.fmax.reduce(others_ns) - np.fmin.reduce(others_ns)) * LIGHT_M_S / 1e9
        return bool(
            np.isnan(self.phase_deg).all() and spread_m < 2 * self.anchored.geometry.range_deviation_m
        )

    def figures(self) -> dict[str, float]:
        """For the checks: how large the offsets are, of each kind that was estimated."""
        figures = {}
        if np.isfinite(self.delay_ns).any():
            figures["delay_spread_ns"] = float(np.nanmax(self.delay_ns))
        if np.isfinite(self.phase_deg).any():
            figures["phase_rms_deg"] = float(np.sqrt(np.nanmean(self.phase_deg**2)))
        return figures

    def __str__(self) -> str:
        delays = zip(self.anchored.geometry.names, self.delay_ns, strict=True)
        parts = []
        if listed := ", ".join(f"{name} {ns:.1f}" for name, ns in delays if np.isfinite(ns)):
            parts.append(f"delays in ns ({listed})")
        if rms_deg := self.figures().get("phase_rms_deg"):
            parts.append(f"phases within each array ({rms_deg:.0f} degrees RMS)")
        return " and ".join(parts)


def calibrate(given: Anchored, places: Floats, overlays: Overlays) -> Calibration | None:
    """None unless offsets explain the arrivals clearly better than `places` [nodes, 2] do with none."""
    geometry, to_snapshots = given.geometry, given.nodes.to_snapshots
    found = np.where(np.isfinite(overlays.places), overlays.places, places)
    trial = given.on(_rephased(geometry, to_snapshots @ found, overlays.offsets))
    found = trial.relax(found, offsets.SLACKS)
    before = given.evidence(places)
    if trial.evidence(found) < before + max(CLEAR_GAIN, _ECHO_GAIN * before):
        return None

    anchored = given.on(_least_changed(geometry, trial.geometry, to_snapshots @ found))
    found = anchored.relax(found, _FINAL_SLACKS)
    final, rows = anchored.geometry, sample(to_snapshots @ found)
    snapshots = (to_snapshots @ found)[rows]
    estimated = final.unknown & np.isfinite(final.measured()).any(0)
    delay_m = np.where(estimated, final.offsets, np.nan)[final.is_range]
    phase = rephased(geometry.bearings[rows], final.rays(snapshots)[1])[1]
    phased = np.isin(final.bearings.site.array_of, final.station_of[estimated & ~final.is_range])
    return Calibration(
        anchored,
        found,
        play=max(play_m(final[rows], snapshots), overlays.rivals_m) / radius_of(found),
        delay_ns=1e9 * (delay_m - np.fmin.reduce(delay_m)) / LIGHT_M_S,
        phase_deg=np.where(phased, np.degrees(phase), np.nan),
    )


def calibrated_at(geometry: Geometry, places: Floats) -> Geometry:
    """With the offsets that suit `places` [snapshots, 2], which are known."""
    listed_axis = geometry.bearings.axis
    geometry = _rephased(geometry, places, geometry.offsets)
    geometry.bearings = replace(geometry.bearings, axis=listed_axis)  # a mirrored array is no offset
    offsets.guess(geometry, places)
    for slack in (4.0, 4.0, *offsets.SLACKS):
        offsets.settle(geometry, places, slack)
    return geometry


def _rephased(geometry: Geometry, places: Floats, so_far: Floats) -> Geometry:
    """With the phases that suit `places` [snapshots, 2], the delays of `so_far`, and every offset unknown."""
    return replace(
        geometry,
        bearings=rephased(geometry.bearings, geometry.rays(places)[1])[0],
        offsets=so_far * geometry.is_range,
        unknown=np.ones_like(geometry.unknown),
    )


def _least_changed(given: Geometry, trial: Geometry, places: Floats) -> Geometry:
    """As `trial`, but with the delays or the phases as given if `places` [snapshots, 2] fit them as well."""
    both = _rephased(given, places, trial.offsets)
    only_delays = replace(both, bearings=given.bearings, unknown=both.is_range)
    only_phases = replace(both, offsets=given.offsets, unknown=~both.is_range)
    choices, rows = (only_delays, only_phases, both), sample(places)
    evidence = [each.log_likelihood(rows, places[rows], offsets.SLACKS[0]).mean() for each in choices]
    return choices[np.argmax(np.subtract(evidence, [0, 0, CLEAR_GAIN]))]
