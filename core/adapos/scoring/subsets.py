"""The random subsets of antennas and arrays. They depend on the recording and the seed alone."""

import numpy as np

from adapos.arrays import Bools, Ints
from adapos.errors import InputError
from adapos.recording import Recording

EVERY_COUNT_UP_TO = 32


class Subsets:
    """Masks [snapshots, antennas] of the links to keep, drawn for each snapshot among those that it has.

    A snapshot with fewer than were asked for keeps all that it has. Each subset holds the smaller ones, so
    the difference between two counts is not the luck of two draws.
    """

    def __init__(self, recording: Recording, seed: int = 0) -> None:
        if seed < 0:
            raise InputError(f"seed: expected 0 or more, got {seed}")
        site, values = recording.site, recording.values
        self._array_of = site.array_of
        # Some recordings mark a missing link with zeros or NaN, and have no mask.
        self.present: Bools = recording.mask & np.isfinite(values).all(-1) & values.any(-1)
        heard = [self.present[:, site.array_of == array].any(1) for array in range(len(site.array_names))]
        self._antenna_turn = _shuffled(self.present, seed)
        self._array_turn = _shuffled(np.stack(heard, 1), seed)[:, site.array_of]

    def antennas(self, count: int) -> Bools:
        """So many random antennas."""
        _check_count("antennas", count, len(self._array_of))
        return self.present & (self._antenna_turn < count)

    def arrays(self, count: int) -> Bools:
        """So many random whole arrays."""
        _check_count("arrays", count, self._array_of.max() + 1)
        return self.present & (self._array_turn < count)

    def without_array(self, array: int) -> Bools:
        """All but one array, given by its index in `Site.array_names`."""
        return self.present & np.not_equal(self._array_of, array)


def usual_counts(total: int) -> list[int]:
    """Every count from 1, or on a large site 1, 2, 3, 4, 6, 8, 12, 16 and so on, and the total."""
    if total <= EVERY_COUNT_UP_TO:
        return list(range(1, total + 1))
    ladder = {start << doubling for start in (1, 3) for doubling in range(total.bit_length())}
    return [*sorted(count for count in ladder if count < total), total]


def _shuffled(present: Bools, seed: int) -> Ints:
    """Each column's turn in a random order of its row, with those that are not present last."""
    draw = np.where(present, np.random.default_rng(seed).random(present.shape), np.inf)
    return draw.argsort(1).argsort(1).astype(np.int16)


def _check_count(things: str, count: int, total: int) -> None:
    if not 1 <= count <= total:
        raise InputError(f"{things}: expected a count from 1 to the site's {total}, got {count}")
