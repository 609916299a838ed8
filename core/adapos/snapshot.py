"""One snapshot whose links are named by antenna id, as callers and JSON requests give it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from adapos.arrays import Complexes, Floats
from adapos.errors import InputError
from adapos.fix import Fix
from adapos.links import REASONS, Links, Outcome
from adapos.site import Domain, Site

LinkValues = ArrayLike | Sequence[ArrayLike]
"""Complex values or real magnitudes [links, taps or subcarriers], or one array for each link."""


@dataclass(slots=True)
class Snapshot:
    """A batch of one, and the ids in it that the site does not have."""

    links: Links
    unknown: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        site: Site,
        ids: Sequence[str],
        values: Complexes,
        domain: Domain,
        delay_s: Floats | None = None,
        wrong_length: Sequence[int] = (),
    ) -> Self:
        """From `values` [links, length] and `delay_s` [links]. The rows in `wrong_length` are stand-ins."""
        if len(set(ids)) < len(ids):
            raise InputError(f"antenna: {Counter(ids).most_common(1)[0][0]!r:.80} appears twice")
        stranger = len(site.ids)
        index = site.index.get
        antenna = [index(name, stranger) for name in ids]
        links = Links(values[None], np.array([antenna], np.int64), domain)
        if delay_s is not None:
            links.delay_s = delay_s[None]
        if not wrong_length and stranger not in antenna:
            return cls(links)

        links.rejected = np.zeros(links.antenna.shape, np.int8)
        links.rejected[0, list(wrong_length)] = Outcome.WRONG_LENGTH
        unknown = links.antenna[0] == stranger
        if unknown.all():
            raise InputError(f"antenna: none of these is in the site: {list(ids[:3])!r:.120}")
        if links.rejected[0, ~unknown].all():
            raise InputError(f"links: every link has the wrong length; {domain} needs {site.length(domain)}")
        return cls(links, list(compress(ids, unknown)))

    @classmethod
    def from_arrays(
        cls,
        site: Site,
        values: LinkValues,
        antennas: Sequence[str] | None,
        delay_s: ArrayLike | None,
        domain: Domain | None,
    ) -> Self:
        """From the arguments of `Locator.locate`."""
        ids = site.ids if antennas is None else antennas
        rows, delays = link_arrays(values, len(ids), delay_s)
        domain = domain or site.default_domain
        if domain not in get_args(Domain):
            raise InputError(f"domain: expected 'cir' or 'cfr', got {domain!r}")
        length = site.length(domain)
        stacked = np.zeros((len(rows), length), np.complex64)
        wrong_length = []
        for slot, row in enumerate(rows):
            if len(row) == length:
                stacked[slot] = row
            else:
                wrong_length.append(slot)
        return cls.of(site, [str(name) for name in ids], stacked, domain, delays, wrong_length)

    def with_unknown(self, fix: Fix) -> Fix:
        """`fix`, which knows only the site's antennas, with this snapshot's unknown ids as rejected."""
        if not self.unknown:
            return fix
        rejected = fix.antennas.rejected | dict.fromkeys(self.unknown, REASONS[Outcome.UNKNOWN])
        return replace(fix, antennas=replace(fix.antennas, rejected=rejected))


def link_arrays(
    values: LinkValues, links: int, delay_s: ArrayLike | None
) -> tuple[list[Complexes], Floats | None]:
    """A caller's values as one complex64 array for each of `links`, and its delays as float64 [links]."""
    try:
        with np.errstate(over="ignore"):  # what float32 cannot hold is rejected later, link by link
            by_link = values if isinstance(values, Sequence) else list(np.asarray(values))
            rows = [np.asarray(row, np.complex64) for row in by_link]
        delays = None if delay_s is None else np.asarray(delay_s, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            "values and delay_s: expected arrays of numbers, with a row for each link"
        ) from error
    if len(rows) != links or any(row.ndim != 1 for row in rows):
        got = [len(rows), *(rows[0].shape if rows else ())]
        raise InputError(f"values: expected complex [{links}, taps] for {links} antennas, got {got}")
    if delays is not None and delays.shape != (links,):
        raise InputError(f"delay_s: expected the shape [{links}], got {list(delays.shape)}")
    return rows, delays


def split_batch(
    values: ArrayLike, antennas: Sequence[str], mask: ArrayLike | None, delay_s: ArrayLike | None
) -> Iterator[tuple[Complexes, list[str], Floats | None]]:
    """Each snapshot's values, ids and delays, from the arguments of `Locator.locate_batch`."""
    array = np.asarray(values)
    if array.ndim != 3 or array.shape[1] != len(antennas):
        raise InputError(f"values: expected complex [N, {len(antennas)}, taps], got {list(array.shape)}")
    present = np.ones(array.shape[:2], bool) if mask is None else np.asarray(mask, bool)
    delays = None if delay_s is None else np.asarray(delay_s, np.float64)
    for key, given in (("mask", present), ("delay_s", delays)):
        if given is not None and given.shape != array.shape[:2]:
            raise InputError(f"{key}: expected the shape {list(array.shape[:2])}, got {list(given.shape)}")
    for row, kept in enumerate(present):
        yield array[row, kept], list(compress(antennas, kept)), None if delays is None else delays[row, kept]
