"""Puts the tracks into the site's frame, by the antennas' positions."""

import numpy as np
from scipy import sparse

from adapos.arrays import Bools, Floats
from adapos_training.teacher import offsets
from adapos_training.teacher.geometry import Geometry
from adapos_training.teacher.lookalikes import Lookalikes
from adapos_training.teacher.pose_graph import Quadratic, descend, fit_robustly
from adapos_training.teacher.tracks import ANNEALING, FAIR_REVISITS, Anchors, Tracks

_GRID_SIDE = 40
_GRID_SLACK = 3.0
_MOST_SLACK = 4.0
_BEND = 0.1  # with anchors all over the floor, tracks may curve freely


def can_fix_a_frame(geometry: Geometry) -> bool:
    """Whether the measurements give two coordinates, and tell a place from its mirror image."""
    timed = np.isfinite(geometry.range_m).any(0)
    sighted = geometry.bearings.array[np.isfinite(geometry.bearings.cosine).any(0)]
    if max(0, timed.sum() - 1) + len(sighted) < 2:
        return False
    used = np.union1d(np.flatnonzero(timed), sighted)
    spread = geometry.centre_m[used, :2] - geometry.centre_m[used, :2].mean(0)
    # A mirror along the line of the stations changes nothing, unless an array lies across that line.
    spread = np.concatenate(
        [spread / geometry.size_m, geometry.bearings.axis[np.isin(geometry.bearings.array, used), :2]]
    )
    return bool(np.linalg.svd(spread, compute_uv=False)[1] > 0.1 or np.isfinite(geometry.facing[used]).any())


def floor_grid(geometry: Geometry, shares: Floats) -> Floats:
    """[points, 2] where devices may be, at `shares` [side] of the way across the widest likely floor."""
    low, high = geometry.centre_m[:, :2].min(0), geometry.centre_m[:, :2].max(0)
    # Stations round a floor bound it; stations along one wall say little of how deep it is.
    margin = np.maximum(0.25 * geometry.size_m, geometry.size_m - 2 * (high - low))
    sides = low - margin + np.outer(shares, high - low + 2 * margin)
    grid = np.stack(np.meshgrid(*sides.T), -1).reshape(-1, 2)
    return grid[in_front(geometry, grid)]


def in_front(geometry: Geometry, points: Floats) -> Bools:
    """Which of `points` [points, 2] most stations face; failing that, those that the fewest turn from."""
    behind = (np.einsum("gsi,si->gs", points[:, None] - geometry.centre_m[:, :2], geometry.facing) < 0).sum(1)
    return np.asarray(behind <= max(behind.min(), np.isfinite(geometry.facing[:, 0]).sum() // 3))


def laid_over(chart: Floats, places: Floats) -> Floats:
    """`chart` [nodes, 2] mapped onto `places`, which fill in where the chart has none."""
    charted = np.isfinite(chart[:, 0])
    return np.where(charted[:, None], fit_robustly(chart[charted], places[charted])(chart), places)


class Anchored:
    """The geometry, solved together with the ties between the snapshots."""

    def __init__(self, geometry: Geometry, ties: Tracks | Lookalikes, *, free_height: bool = False) -> None:
        self.geometry, self.ties, self.nodes, self._free_height = geometry, ties, ties.nodes, free_height

    def on(self, geometry: Geometry) -> "Anchored":
        """The same ties, with another geometry."""
        return Anchored(geometry, self.ties, free_height=self._free_height)

    def solve(self, chart: Floats | None) -> Floats:
        """[nodes, 2] in metres. `chart` [nodes, 2] is the tracks' own, with NaN where it has no place."""
        rough = self._search_grid()
        if isinstance(self.ties, Lookalikes) or chart is None:
            return self.relax(rough, ANNEALING)
        # Where few paths are direct, the grid is wrong for whole aisles; where passes seldom cross, the
        # chart is. The grid's result is free to bend, so it tends to explain the measurements better.
        rough = self.ties.even_out(rough)
        from_grid = self.relax(rough, ANNEALING)
        from_chart = self.relax(laid_over(chart, from_grid), ANNEALING[3:])
        if self.ties.revisited > FAIR_REVISITS:
            return from_chart
        evidence = [self.evidence(places) for places in (from_chart, from_grid)]
        return from_chart if evidence[0] > evidence[1] - 0.1 * abs(evidence[1]) else from_grid

    def relax(self, places: Floats, slacks: tuple[float, ...], more: Anchors | None = None) -> Floats:
        def anchors(places: Floats, slack: float) -> list[Quadratic]:
            slack = min(slack, _MOST_SLACK)
            if slack < _MOST_SLACK:
                self._learn(self.nodes.to_snapshots @ places, slack)
            by_geometry = offsets.pull(self.geometry, self.nodes.to_snapshots, places, slack)
            return [by_geometry, *(more(places, slack) if more else [])]

        if isinstance(self.ties, Tracks):
            return self.ties.relax(places, slacks, anchors, _BEND)
        for slack in slacks:
            costs = [self.ties.pull(places, slack * self.geometry.size_m / 10), *anchors(places, slack)]
            places = descend(places, costs, (self.geometry.size_m / 10) ** -2)
        return places

    def evidence(self, places: Floats) -> float:
        """The mean log likelihood of a snapshot, with the nodes at `places`."""
        return float(self.geometry.log_likelihood(slice(None), self.nodes.to_snapshots @ places, 1.0).mean())

    def _learn(self, places: Floats, slack: float) -> None:
        geometry = self.geometry
        geometry.learn_noise(places, slack)
        if self._free_height:
            rows = slice(None, None, 1 + len(places) // 2000)
            evidence = {}
            for height_m in geometry.height_m + slack * np.array([0, -0.2, 0.2]):
                geometry.height_m = height_m
                evidence[height_m] = geometry.log_likelihood(rows, places[rows], slack).sum()
            geometry.height_m = min(max(evidence, key=evidence.__getitem__), geometry.centre_m[:, 2].max())

    def _search_grid(self) -> Floats:
        """[nodes, 2] the likeliest point of a grid, for each node together with those that it is tied to."""
        geometry = self.geometry
        grid = floor_grid(geometry, np.linspace(0, 1, _GRID_SIDE)).astype(np.float32)
        blocks = np.array_split(self.nodes.rows, 1 + len(self.nodes) * len(geometry.names) // 300)
        evidence = np.concatenate(
            [geometry.log_likelihood(rows, grid[:, None], _GRID_SLACK, refine=False).T for rows in blocks]
        )
        tied = (self.ties.graph() > 0).astype(np.float32) + sparse.eye_array(
            len(self.nodes), dtype=np.float32
        )
        for _ in range(3):
            evidence = tied @ evidence / tied.sum(1)[:, None]
        return np.asarray(grid[evidence.argmax(1)], np.float64)
