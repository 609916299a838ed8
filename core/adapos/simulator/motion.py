"""A device that drives smoothly all over the floor, round the obstacle, and now and then stops."""

import math

import numpy as np

from adapos.simulator.scene import Scene

_CLEARANCE = 0.06  # from walls and obstacle, as a share of the hall's shorter side
_PACE = (0.7, 1.3)  # each leg's speed, beside the usual one
_STOP_CHANCE = 0.2  # at the end of each leg
_STOP_S = (2.0, 8.0)
_PARK_CHANCE = 0.3  # the same, for a device that parks
_CANDIDATES = 8
_CELLS = 16  # along each side of the floor, for counting visits


class Driver:
    """Follows a lead point that runs straight from one random goal to the next. Places are x + jy in metres.

    The device is the lead point, low-pass filtered twice. That rounds the corners, and it lags by less
    than the lead point's clearance, so it never touches a wall or the obstacle.
    """

    def __init__(self, scene: Scene, speed_m_s: float, rng: np.random.Generator, parked: float = 0.0) -> None:
        clearance_m = _CLEARANCE * min(scene.walls.right, scene.walls.top)
        self._floor = scene.walls.grown(-clearance_m)
        self._keep_out = scene.obstacle.grown(clearance_m)
        self._speed_m_s = speed_m_s
        self._lag_s = clearance_m / (2 * _PACE[1] * speed_m_s)
        self._rng = rng
        self._visits = np.zeros((_CELLS, _CELLS))
        self._lead = complex(self._floor.left, self._floor.bottom)
        for _ in range(4):  # start anywhere, not only in sight of that corner
            self._lead = self._pick_goal()
        self._between = self._place = self._goal = self._lead
        self._pace_m_s = speed_m_s
        self._parked, self._driven_s = parked, 0.0
        # A fleet starts as it goes on, with most of it standing.
        crossing_s = scene.diagonal_m / speed_m_s
        self._wait_s = (
            rng.uniform() * self._rest_s(3 * crossing_s) if parked and rng.random() < parked else 0.0
        )

    def step(self, seconds: float) -> tuple[float, float]:
        """Drive on, and give the new x and y."""
        self._advance_lead(seconds)
        pull = -math.expm1(-seconds / self._lag_s)
        self._between += pull * (self._lead - self._between)
        self._place += pull * (self._between - self._place)
        return self._place.real, self._place.imag

    def _advance_lead(self, seconds: float) -> None:
        while seconds > self._wait_s:
            seconds -= self._wait_s
            self._wait_s = 0.0
            leg_s = abs(self._goal - self._lead) / self._pace_m_s
            if seconds < leg_s:
                self._lead += (self._goal - self._lead) * seconds / leg_s
                return
            seconds -= leg_s
            self._lead = self._goal
            self._goal = self._pick_goal()
            self._pace_m_s = self._speed_m_s * self._rng.uniform(*_PACE)
            if leg_s and self._rng.random() < _STOP_CHANCE:
                self._wait_s = self._rng.uniform(*_STOP_S)
            self._driven_s += leg_s + self._wait_s
            if self._parked and self._rng.random() < _PARK_CHANCE:
                self._wait_s, self._driven_s = self._wait_s + self._rest_s(self._driven_s), 0.0
        self._wait_s -= seconds

    def _rest_s(self, driven_s: float) -> float:
        return driven_s * self._parked / (1 - self._parked)

    def _pick_goal(self) -> complex:
        """Of a few places in plain sight, the one whose leg crosses the least visited floor."""
        low_m, high_m = np.reshape(self._floor, (2, 2))
        lead_m = np.array([self._lead.real, self._lead.imag])
        goals_m = np.empty((0, 2))
        while not len(goals_m):
            goals_m = self._rng.uniform(low_m, high_m, (_CANDIDATES, 2))
            goals_m = goals_m[self._keep_out.chord_m(lead_m, goals_m) == 0]
        legs_m = np.linspace(lead_m, goals_m, _CELLS)  # [points, goals, 2]
        cell = ((legs_m - low_m) / (high_m - low_m) * _CELLS).astype(int).clip(0, _CELLS - 1)
        best = np.argmin(self._visits[cell[..., 0], cell[..., 1]].mean(0))
        self._visits[cell[:, best, 0], cell[:, best, 1]] += 1
        return complex(*goals_m[best])
