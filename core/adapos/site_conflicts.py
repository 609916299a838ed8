"""Whether two descriptions are of one site. Antennas are matched by id, so their order does not matter."""

import numpy as np

from adapos.site import Site

_SAME_PLACE_M = 0.05
_RADIO = ("carrier_hz", "bandwidth_hz", "taps", "tap_s", "subcarriers_hz")


def site_conflict(served: Site, trained: Site) -> str | None:
    """Why a model of the site `trained` cannot take the links of `served`, which may have more antennas."""
    if lacking := [name for name in trained.ids if name not in served.index]:
        return f"it has other antennas: {lacking[0]!r} is not in the site file"
    if trained.phase and not served.phase:
        return "it needs phase, and the site's radios give none"
    return contradiction(served, trained)


def contradiction(site: Site, other: Site) -> str | None:
    """What `other` says differently of the radio, or of the antennas that both sites have."""
    shared = [name for name in other.ids if name in site.index]
    own, others = ([each.index[name] for name in shared] for each in (site, other))
    if [site.antennas[index].array for index in own] != [other.antennas[index].array for index in others]:
        return "it puts the antennas in other arrays"
    for key in _RADIO:
        if getattr(other, key) != getattr(site, key):
            return f"it is for another radio: {key} differs"
    if (np.abs(other.positions_m[others] - site.positions_m[own]) > _SAME_PLACE_M).any():
        return "it is for another site: its antennas stand elsewhere"
    return None
