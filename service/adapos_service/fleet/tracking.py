"""One device's track: a constant-velocity Kalman filter that weighs each fix by its covariance.

It is written out in floats, because NumPy takes ten times as long over matrices this small. In blocks, the
state's covariance is [[P, C], [C^T, V]]: position, cross and velocity, each 2 x 2.
"""

from math import hypot, sqrt

from adapos.fix import Position, Track

FORGET_AFTER_S = 10.0
"""A time stamp this far from the track's, either way, starts a new track."""

ACCELERATION_M2_S3 = 0.15  # spectral density of the unknown acceleration
FIRST_SPEED_M_S = 1.5  # standard deviation of a new track's velocity
_SURPRISE = 4.0  # a fix whose squared Mahalanobis distance is above this counts for less
_JUMP = 16.0  # and above this, it contradicts the track
_JUMPS_TO_RESTART = 4
_LATE_TO_RESTART = 5  # so many late fixes running mean that the device's clock was set back
_RADIUS95_SIGMAS = 3.4  # 2.45 for independent errors, but those of neighbouring fixes are alike
_FLOOR_SIGMAS = 2.45


class Tracker:
    """Starts at `fix`. `metre` is the length of a metre in the frame's units.

    `floor` is the variance, along each axis, of the part of a fix's error that is the same whenever a device
    is at that place. No filter averages it away, so it is kept out of the filter and added to the radius.
    """

    time_s: float  # of the newest fix
    _late: int

    def __init__(self, time_s: float, fix: Position, metre: float = 1.0, floor: float = 0.0) -> None:
        self._metre, self._floor = metre, floor
        self._restart(time_s, fix)

    def update(self, time_s: float, fix: Position, floor: float = 0.0) -> None:
        """Take in a fix. One that is late, or the last one again, changes nothing."""
        elapsed_s, self._floor = time_s - self.time_s, floor
        self._late = self._late + 1 if elapsed_s < 0 else 0
        if abs(elapsed_s) > FORGET_AFTER_S or self._late >= _LATE_TO_RESTART:
            self._restart(time_s, fix)
        elif elapsed_s > 0 or (elapsed_s == 0 and not self._is_last(fix)):
            self._predict(elapsed_s)
            self.time_s, self._last = time_s, fix
            self._correct(fix)

    def at(self, time_s: float) -> Track | None:
        """The track carried forward to `time_s`, or as it stands for an earlier time. None if it is stale."""
        if abs(time_s - self.time_s) > FORGET_AFTER_S:
            return None
        ahead_s = max(0.0, time_s - self.time_s)
        x, y, vx, vy = self._state
        xx, xy, yy = self._place_after(ahead_s) if ahead_s else self._place
        # Between a circle's 2.45 sigma and a line's 1.96, by how unequal the ellipse's axes are.
        mean, excess = (xx + yy) / 2, hypot((xx - yy) / 2, xy)
        variance = max(0.0, mean + 0.28 * excess)
        radius95 = sqrt(_RADIUS95_SIGMAS**2 * variance + _FLOOR_SIGMAS**2 * self._floor)
        return Track(x + vx * ahead_s, y + vy * ahead_s, vx, vy, max(radius95, self._doubt))

    def _restart(self, time_s: float, fix: Position) -> None:
        speed = (FIRST_SPEED_M_S * self._metre) ** 2
        self.time_s, self._last = time_s, fix
        self._state = fix.x, fix.y, 0.0, 0.0
        self._place, self._cross, self._speed = self._noise(fix), (0.0, 0.0, 0.0, 0.0), (speed, 0.0, speed)
        self._late = self._jumps = 0
        self._doubt = fix.radius95

    def _noise(self, fix: Position) -> tuple[float, float, float]:
        """The xx, xy and yy of the fix's covariance without the floor."""
        (xx, xy), (_, yy) = fix.covariance
        floor = 0.999 * self._floor  # so that the rounding of float32 leaves no negative variance
        return xx - floor, xy, yy - floor

    def _is_last(self, fix: Position) -> bool:
        # A snapshot that is sent again may run in another batch, and then differs by rounding.
        return hypot(fix.x - self._last.x, fix.y - self._last.y) <= 1e-3 * fix.radius95

    def _place_after(self, t: float) -> tuple[float, float, float]:
        (pxx, pxy, pyy), (cxx, cxy, cyx, cyy), (vxx, vxy, vyy) = self._place, self._cross, self._speed
        noise = ACCELERATION_M2_S3 * self._metre**2 * t**3 / 3
        return (
            pxx + t * (2 * cxx + t * vxx) + noise,
            pxy + t * (cxy + cyx + t * vxy),
            pyy + t * (2 * cyy + t * vyy) + noise,
        )

    def _predict(self, t: float) -> None:
        (x, y, vx, vy), (cxx, cxy, cyx, cyy), (vxx, vxy, vyy) = self._state, self._cross, self._speed
        noise = ACCELERATION_M2_S3 * self._metre**2 * t
        self._state = x + t * vx, y + t * vy, vx, vy
        self._place = self._place_after(t)
        self._cross = cxx + t * (vxx + noise / 2), cxy + t * vxy, cyx + t * vxy, cyy + t * (vyy + noise / 2)
        self._speed = vxx + noise, vxy, vyy + noise

    def _correct(self, fix: Position) -> None:
        (x, y, vx, vy), (pxx, pxy, pyy) = self._state, self._place
        (cxx, cxy, cyx, cyy), (vxx, vxy, vyy) = self._cross, self._speed
        rxx, rxy, ryy = self._noise(fix)
        dx, dy = fix.x - x, fix.y - y

        # W is the inverse of the innovation's covariance P + R.
        sxx, sxy, syy = pxx + rxx, pxy + rxy, pyy + ryy
        determinant = sxx * syy - sxy * sxy
        if not determinant > 0:
            self._restart(self.time_s, fix)
            return
        surprise = (syy * dx * dx - 2 * sxy * dx * dy + sxx * dy * dy) / determinant
        self._jumps = self._jumps + 1 if surprise > _JUMP else 0
        if self._jumps >= _JUMPS_TO_RESTART:
            self._restart(self.time_s, fix)
            return
        # Until later fixes tell a jump from an outlier, the track's radius reaches to the fix.
        self._doubt = hypot(dx, dy) + fix.radius95 if self._jumps else 0.0
        weight = (1.0 if surprise <= _SURPRISE else _SURPRISE / surprise) / determinant
        wxx, wxy, wyy = weight * syy, -weight * sxy, weight * sxx

        # The gains are K = P W for the position and G = C^T W for the velocity.
        kxx, kxy = pxx * wxx + pxy * wxy, pxx * wxy + pxy * wyy
        kyx, kyy = pxy * wxx + pyy * wxy, pxy * wxy + pyy * wyy
        gxx, gxy = cxx * wxx + cyx * wxy, cxx * wxy + cyx * wyy
        gyx, gyy = cxy * wxx + cyy * wxy, cxy * wxy + cyy * wyy
        self._state = (
            x + kxx * dx + kxy * dy,
            y + kyx * dx + kyy * dy,
            vx + gxx * dx + gxy * dy,
            vy + gyx * dx + gyy * dy,
        )
        self._place = pxx - kxx * pxx - kxy * pxy, pxy - kxx * pxy - kxy * pyy, pyy - kyx * pxy - kyy * pyy
        self._cross = (
            cxx - kxx * cxx - kxy * cyx,
            cxy - kxx * cxy - kxy * cyy,
            cyx - kyx * cxx - kyy * cyx,
            cyy - kyx * cxy - kyy * cyy,
        )
        self._speed = vxx - gxx * cxx - gxy * cyx, vxy - gxx * cxy - gxy * cyy, vyy - gyx * cxy - gyy * cyy
