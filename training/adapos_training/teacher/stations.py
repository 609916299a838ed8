"""Groups the antennas whose positions are known into stations, and takes their measurements."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from adapos.arrays import Ints
from adapos.site import LIGHT_M_S, Site
from adapos_training.snapshots import Snapshots
from adapos_training.teacher.arrivals import find_arrivals
from adapos_training.teacher.bearings import find_bearings
from adapos_training.teacher.geometry import Geometry

_NEIGHBOUR_WAVELENGTHS = 3.0
_FEWEST_CELLS_FOR_RANGES = 4
_USUAL_HEIGHT_M = 1.0


def measure(snapshots: Snapshots) -> Geometry | None:
    """The geometry of the antennas that have a position and were heard, if there are any."""
    known = np.flatnonzero(np.isfinite(snapshots.site.positions_m[:, 0]) & snapshots.mask.any(0))
    if not len(known):
        return None
    site = _as_stations(snapshots.site, known)
    everyone = len(known) == snapshots.mask.shape[1]
    columns = slice(None) if everyone else known
    window = replace(snapshots.window, site=site)
    arrivals = find_arrivals(
        replace(snapshots, window=window, cir=snapshots.cir[:, columns], mask=snapshots.mask[:, columns])
    )
    members = [np.flatnonzero(site.array_of == station) for station in range(len(site.array_names))]
    centre_m = np.array([site.positions_m[own].mean(0) for own in members])
    cell_m = LIGHT_M_S * max(site.tap_s, 1 / site.bandwidth_hz)
    timed = site.shared_clock and window.taps * site.tap_s * LIGHT_M_S >= _FEWEST_CELLS_FOR_RANGES * cell_m
    timed &= site.phase or not site.subcarriers_hz  # a spectrum's magnitudes do not change with a delay
    facing_deg = np.array([site.antennas[own[0]].boresight_deg for own in members], float)
    bearings = find_bearings(site, arrivals.response)
    measurements = len(members) + len(bearings.axis)
    return Geometry(
        names=site.array_names,
        centre_m=centre_m,
        facing=np.stack([np.cos(np.radians(facing_deg)), np.sin(np.radians(facing_deg))], 1),
        height_m=min(_USUAL_HEIGHT_M, centre_m[:, 2].min())
        if site.device_height_m is None
        else site.device_height_m,
        cell_m=cell_m,
        range_m=arrivals.range_m if timed else np.full_like(arrivals.range_m, np.nan),
        log_power=arrivals.log_power if site.shared_clock else 0 * arrivals.log_power,
        bearings=bearings,
        offsets=np.zeros(measurements),
        unknown=np.zeros(measurements, bool),
    )


def _as_stations(site: Site, known: Ints) -> Site:
    """The site of the `known` antennas, with an array for each station, named as a message should name it.

    Antennas that share an oscillator but hang far apart see different first arrivals.
    """
    positions_m, array_of = site.positions_m[known], site.array_of[known]
    near_m = _NEIGHBOUR_WAVELENGTHS * LIGHT_M_S / site.carrier_hz
    near = np.linalg.norm(positions_m[:, None] - positions_m, axis=2) < near_m
    station_of = connected_components(near & (array_of[:, None] == array_of))[1]
    antennas = []
    for index, station, array in zip(known, station_of, array_of, strict=True):
        own = known[station_of == station]
        name = f"antenna {site.ids[own[0]]!r}"
        if len(own) > 1:
            whole = 2 * len(own) > np.sum(array_of == array)
            name = f"array {site.array_names[array]!r}" + ("" if whole else f" near {name}")
        antennas.append(site.antennas[index].model_copy(update={"array": name}))
    return site.changed(antennas=antennas)
