"""The paths from a device to each antenna: direct, off the walls (image method), and off scatterers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from adapos.arrays import Complexes, Floats
from adapos.simulator.scene import Box, Scene
from adapos.site import LIGHT_M_S, Site

_WALL_REFLECTION = -0.5
_BACK_LOBE = 0.1  # an array's amplitude straight behind it, beside 1 straight ahead
_OBSTACLE_LOSS_DB = 14.0  # across its shorter side
_OBSTACLE_INDEX = 1.4  # of refraction

# A room's mirror images, as steps along x and y, for up to two bounces. The room itself comes first.
_ROOMS = sorted(
    (room for room in product(range(-2, 3), repeat=2) if abs(room[0]) + abs(room[1]) <= 2), key=any
)


@dataclass(frozen=True)
class Paths:
    """Each path's delay, and its gain at the carrier. The direct path comes first."""

    delay_s: Floats  # [snapshots, antennas, paths]
    gain: Complexes  # [snapshots, antennas, paths] of size 1 for a clear path of half the hall's diagonal


def trace(scene: Scene, site: Site, device_m: Floats) -> Paths:
    """The paths from `device_m` [snapshots, 3] to each antenna of `site`.

    Lengths are exact for each antenna. What the obstacle does is worked out once for each array, at its
    centre, so that a path stays one wave front across the array.
    """
    centres_m = np.stack([site.positions_m[site.array_of == a].mean(0) for a in range(len(site.array_names))])
    facing = np.radians(np.array([antenna.boresight_deg for antenna in site.antennas], float))
    obstacle = scene.obstacle
    thickness_m = min(obstacle.right - obstacle.left, obstacle.top - obstacle.bottom)
    lengths_m, gains = [], []
    for source_m, before_m, strength, inside_m in _sources(scene, device_m[:, None], centres_m):
        x, y, z = np.moveaxis(source_m - site.positions_m, -1, 0)
        last_leg_m = np.sqrt(x**2 + y**2 + z**2)
        ahead = (x * np.cos(facing) + y * np.sin(facing)) / last_leg_m
        pattern = np.where(np.isnan(facing), 1, _BACK_LOBE + (1 - _BACK_LOBE) * (1 + ahead) / 2)
        through = 10 ** (-_OBSTACLE_LOSS_DB / 20 * inside_m / thickness_m)
        gains.append(strength * through[:, site.array_of] * (pattern * scene.diagonal_m / 2 / last_leg_m))
        lengths_m.append(before_m + last_leg_m + (_OBSTACLE_INDEX - 1) * inside_m[:, site.array_of])
    delay_s = np.stack(lengths_m, -1) / LIGHT_M_S
    return Paths(delay_s, np.stack(gains, -1) * np.exp(-2j * np.pi * site.carrier_hz * delay_s))


def _sources(
    scene: Scene, device_m: Floats, centres_m: Floats
) -> Iterator[tuple[Floats, Floats | float, Complexes | float, Floats]]:
    """For each path: where it seems to come from, its length and gain up to there, and the
    [snapshots, arrays] metres of it that lie inside the obstacle. `device_m` is [snapshots, 1, 3]."""
    for across, up in _ROOMS:
        image_m = _mirrored(device_m, scene.walls, across, up)
        # Unfolded, the path is a straight line through the rooms between, each with its own obstacle.
        between = product(range(min(across, 0), max(across, 0) + 1), range(min(up, 0), max(up, 0) + 1))
        chords_m = [_mirrored_obstacle(scene, *room).chord_m(centres_m, image_m) for room in between]
        yield image_m, 0.0, _WALL_REFLECTION ** (abs(across) + abs(up)), np.sum(chords_m, 0)
    for place_m, scattering_m in zip(scene.scatterers_m, scene.scattering_m, strict=True):
        first_leg_m = np.linalg.norm(device_m - place_m, axis=-1)
        inside_m = scene.obstacle.chord_m(place_m, device_m) + scene.obstacle.chord_m(place_m, centres_m)
        # The radar equation, bounded so that a device right beside a scatterer is not amplified.
        yield place_m, first_leg_m, scattering_m / np.hypot(first_leg_m, 2 * abs(scattering_m)), inside_m


def _mirrored(points_m: Floats, walls: Box, across: int, up: int) -> Floats:
    """Where `points_m` [..., 2 or 3] appear in the mirror image of the room that is so many rooms away."""
    image_m = points_m.copy()
    for axis, steps, size_m in ((0, across, walls.right), (1, up, walls.top)):
        along_m = points_m[..., axis]
        image_m[..., axis] = steps * size_m + (size_m - along_m if steps % 2 else along_m)
    return image_m


def _mirrored_obstacle(scene: Scene, across: int, up: int) -> Box:
    corners_m = _mirrored(np.reshape(scene.obstacle, (2, 2)), scene.walls, across, up)
    return Box(*np.sort(corners_m, 0).ravel().tolist())
