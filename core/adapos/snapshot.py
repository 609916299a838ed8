"""Snapshots whose links are named by antenna id, as callers and JSON requests give them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from adapos.arrays import Bools, Complexes, Floats
from adapos.errors import InputError
from adapos.fix import Fix
from adapos.links import PADDING, REASONS, Links, Outcome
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
        domain = _checked_domain(site, domain)
        length, names = site.length(domain), list(map(str, ids))
        if isinstance(rows, np.ndarray) and rows.shape[1] == length:
            return cls.of(site, names, rows, domain, delays)
        stacked = np.zeros((len(rows), length), np.complex64)
        wrong_length = []
        for slot, row in enumerate(rows):
            if len(row) == length:
                stacked[slot] = row
            else:
                wrong_length.append(slot)
        return cls.of(site, names, stacked, domain, delays, wrong_length)

    def with_unknown(self, fix: Fix) -> Fix:
        """`fix`, which knows only the site's antennas, with this snapshot's unknown ids as rejected."""
        if not self.unknown:
            return fix
        rejected = fix.antennas.rejected | dict.fromkeys(self.unknown, REASONS[Outcome.UNKNOWN])
        return replace(fix, antennas=replace(fix.antennas, rejected=rejected))


@dataclass(frozen=True, slots=True)
class Batch:
    """The arguments of `Locator.locate_batch`, checked against each other."""

    values: Complexes  # [snapshots, links, length] complex64
    ids: list[str]  # [links]
    mask: Bools  # [snapshots, links]
    delay_s: Floats | None  # [snapshots, links]

    @classmethod
    def of(
        cls, values: ArrayLike, ids: Sequence[str], mask: ArrayLike | None, delay_s: ArrayLike | None
    ) -> Self:
        try:
            array = _as_complex64(values)
            present = np.ones(array.shape[:2], bool) if mask is None else np.asarray(mask, bool)
            delays = None if delay_s is None else np.asarray(delay_s, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError("values, mask and delay_s: expected arrays of numbers") from error
        if array.ndim != 3 or array.shape[1] != len(ids):
            raise InputError(f"values: expected complex [N, {len(ids)}, taps], got {list(array.shape)}")
        for key, given in (("mask", present), ("delay_s", delays)):
            if given is not None and given.shape != array.shape[:2]:
                raise InputError(
                    f"{key}: expected the shape {list(array.shape[:2])}, got {list(given.shape)}"
                )
        return cls(array, list(map(str, ids)), present, delays)

    def __iter__(self) -> Iterator[tuple[Complexes, list[str], Floats | None]]:
        """Each snapshot's values, ids and delays."""
        for row, kept in enumerate(self.mask):
            delay_s = None if self.delay_s is None else self.delay_s[row, kept]
            yield self.values[row, kept], list(compress(self.ids, kept.tolist())), delay_s

    def plain_links(self, site: Site, domain: Domain | None) -> Links | None:
        """All snapshots at once, unless a wrong id or length means that each must be judged on its own."""
        domain = _checked_domain(site, domain)
        if len(site.index.keys() & self.ids) < len(self.ids) or self.values.shape[2] != site.length(domain):
            return None
        antenna = np.array([site.index[name] for name in self.ids], np.int64)
        return Links(self.values, np.where(self.mask, antenna, PADDING), domain, self.delay_s)


def link_arrays(
    values: LinkValues, links: int, delay_s: ArrayLike | None
) -> tuple[Complexes | list[Complexes], Floats | None]:
    """A caller's values as complex64 [links, length] or a list of rows, and its delays as float64 [links]."""
    rows: Complexes | list[Complexes]
    try:
        if isinstance(values, np.ndarray) and values.ndim == 2:
            rows = _as_complex64(values)
        else:
            rows = list(map(_as_complex64, values if isinstance(values, Sequence) else np.asarray(values)))
        delays = None if delay_s is None else np.asarray(delay_s, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            "values and delay_s: expected arrays of numbers, with a row for each link"
        ) from error
    if len(rows) != links or (isinstance(rows, list) and any(row.ndim != 1 for row in rows)):
        got = [len(rows), *(rows[0].shape if len(rows) else ())]
        raise InputError(f"values: expected complex [{links}, taps] for {links} antennas, got {got}")
    if delays is not None and delays.shape != (links,):
        raise InputError(f"delay_s: expected the shape [{links}], got {list(delays.shape)}")
    return rows, delays


def _as_complex64(values: object) -> Complexes:
    if type(values) is np.ndarray and values.dtype == np.complex64 and values.flags.c_contiguous:
        return values
    with np.errstate(over="ignore"):  # what float32 cannot hold is rejected later, link by link
        return np.asarray(values, np.complex64, order="C")


def _checked_domain(site: Site, domain: Domain | None) -> Domain:
    if domain and domain not in get_args(Domain):
        raise InputError(f"domain: expected 'cir' or 'cfr', got {domain!r}")
    return domain or site.default_domain
