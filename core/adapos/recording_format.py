"""The `.npz` layout of a recording: finding the files, reading them, and checking each key."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adapos.arrays import Complexes, Floats, Texts, as_complex
from adapos.errors import InputError
from adapos.site import Domain, Site

_KEYS = ("antenna", "cir", "cfr", "mask", "time_s", "device", "position_m", "delay_s")
LATEST_S = 1e11  # the year 5138, or 1973 in milliseconds
_COARSEST_S = 0.1


def find_parts(source: Path) -> list[Path]:
    """The file itself, or a folder's `.npz` files by name, with `part-2` before `part-10`."""
    if not source.is_dir():
        return [source]
    parts = [path for path in source.glob("*.[nN][pP][zZ]") if not path.name.startswith(".")]
    if not parts:
        raise InputError(f"the folder {source} holds no .npz recording")
    if {"train.npz", "test.npz"} <= {path.name for path in parts}:
        raise InputError(f"the folder {source} holds both train.npz and test.npz; name the one that you mean")
    return sorted(parts, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), path.name), path.name))


def read_arrays(path: Path, *, labels: bool = True) -> dict[str, NDArray[Any]]:
    """A file's arrays, unchecked. Without `labels`, positions are never read."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error
    arrays, key = {}, ""
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            for key in archive:
                if labels or key != "position_m":
                    arrays[key] = archive[key]
    except MemoryError as error:
        raise InputError(f"{key}: it does not fit in memory") from error
    except Exception as error:  # zipfile, zlib and NumPy's header parser share no base class
        if "allow_pickle" in str(error):
            raise InputError(
                f"{key}: it holds Python objects; save plain numbers, or text with .astype(str)"
            ) from error
        raise InputError("it is not an .npz file, or is cut off or damaged") from error
    return arrays


def check_arrays(
    site: Site, arrays: Mapping[str, ArrayLike], *, skip_unknown: bool = False
) -> dict[str, Any]:
    """The fields of a `Recording`, in its types and in the site file's antenna order."""
    if unknown := [key for key in arrays if key not in _KEYS]:
        raise InputError(f"unknown key {unknown[0]!r}; a recording has {', '.join(_KEYS)}")
    if "antenna" not in arrays:
        raise InputError("the key 'antenna' is missing")
    if ("cir" in arrays) == ("cfr" in arrays):
        raise InputError("expected exactly one of the keys 'cir' and 'cfr'")
    given = {key: np.asarray(array) for key, array in arrays.items()}
    domain: Domain = "cir" if "cir" in given else "cfr"
    names = _names(site, given["antenna"], skip_unknown)
    known = [column for column, name in enumerate(names) if name in site.index]
    values = _values(site, domain, given[domain], len(names))
    links, count = values.shape[:2], len(values)

    def in_site_order(array: NDArray[Any]) -> NDArray[Any]:
        if tuple(names) == site.ids:
            return array
        wide = np.zeros((count, len(site.ids), *array.shape[2:]), array.dtype)
        wide[:, [site.index[names[column]] for column in known]] = (
            array if len(known) == len(names) else array[:, known]
        )
        return wide

    mask = _checked("mask", given.get("mask", np.ones(links, bool)), "biuf", [links])
    if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
        raise InputError("mask: expected booleans, or the numbers 0 and 1")
    fields: dict[str, Any] = {
        "domain": domain,
        "values": in_site_order(values),
        "mask": in_site_order(mask != 0),
        "skipped": tuple(name for name in names if name not in site.index),
    }
    if "time_s" in given:
        fields["time_s"] = _times(_checked("time_s", given["time_s"], "fiu", [(count,)]))
    if "device" in given:
        fields["device"] = _text(_checked("device", given["device"], "USiu", [(count,)]))
    if "position_m" in given:
        position_m = _checked("position_m", given["position_m"], "fiu", [(count, 2), (count, 3)])[:, :2]
        labelled = np.isfinite(position_m).all(1, keepdims=True)
        fields["position_m"] = np.where(labelled, position_m.astype(np.float64), np.nan)
    if "delay_s" in given:
        delay_s = _checked("delay_s", given["delay_s"], "fiu", [links])
        fields["delay_s"] = in_site_order(delay_s.astype(np.float64))
    return fields


def _text(array: NDArray[Any]) -> Texts:
    return np.strings.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array.astype(str)


def _checked(key: str, array: NDArray[Any], kinds: str, shapes: Sequence[tuple[int, ...]]) -> NDArray[Any]:
    if array.dtype.kind not in kinds:
        expected = "text" if "U" in kinds else "booleans" if "b" in kinds else "numbers"
        raise InputError(f"{key}: expected {expected}, got {array.dtype}")
    if array.shape not in shapes:
        expected = " or ".join(str(list(shape)) for shape in shapes)
        raise InputError(f"{key}: expected the shape {expected}, got {list(array.shape)}")
    return array


def _names(site: Site, antenna: NDArray[Any], skip_unknown: bool) -> list[str]:
    if not antenna.size:
        raise InputError("antenna: it lists no antennas")
    names: list[str] = _text(_checked("antenna", antenna, "USiu", [(antenna.size,)])).tolist()
    skipping = skip_unknown and any(name in site.index for name in names)
    for name, count in Counter(names).items():
        if name not in site.index and not skipping:
            known = ", ".join(map(repr, site.ids[:8])) + (", ..." if len(site.ids) > 8 else "")
            raise InputError(f"antenna: {name!r} is not in the site, which has {known}")
        if count > 1:
            raise InputError(f"antenna: {name!r} is listed twice")
    return names


def _values(site: Site, domain: Domain, array: NDArray[Any], antennas: int) -> Complexes:
    length = site.length(domain)
    is_real = array.dtype.kind in "fiu"
    is_pairs = is_real and array.shape[1:] == (antennas, length, 2)
    is_plain = array.shape[1:] == (antennas, length)
    if not (is_pairs or (is_plain and (array.dtype.kind == "c" or (is_real and not site.phase)))):
        hint = '; for magnitudes, the site file must say "phase": false' if is_plain and is_real else ""
        raise InputError(
            f"{domain}: for {antennas} antennas and the site's {length} "
            f"{'taps' if domain == 'cir' else 'subcarriers'}, expected "
            f"{'complex' if site.phase else 'magnitudes'} [N, {antennas}, {length}] or "
            f"real [N, {antennas}, {length}, 2], got {array.dtype} {list(array.shape)}{hint}"
        )
    with np.errstate(over="ignore", invalid="ignore"):  # a link that float32 cannot hold is rejected later
        if array.dtype.kind in "cf":
            array = _in_range(array)
        return as_complex(array) if is_pairs else np.ascontiguousarray(array, np.complex64)


def _in_range(array: NDArray[Any]) -> NDArray[Any]:
    """Rescale values that are near or beyond the ends of float32. A common gain changes no answer."""
    sizes = np.abs(array[:: len(array) // 64 + 1])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    usual = float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else 1.0
    return array if 1e-25 < usual < 1e25 else array / usual


def _times(array: NDArray[Any]) -> Floats:
    time_s = np.where(np.isfinite(array), array.astype(np.float64), np.nan)
    known_s = np.abs(time_s[~np.isnan(time_s)])
    usual_s = np.median(known_s) if known_s.size else 0.0
    if usual_s > LATEST_S:
        raise InputError(f"time_s: expected seconds, and {usual_s:.3g} is too large; is it in ms, us or ns?")
    if array.dtype.kind == "f" and (step_s := np.spacing(array.dtype.type(usual_s))) > _COARSEST_S:
        raise InputError(f"time_s: as {array.dtype} these times are rounded to {step_s:g} s; save float64")
    return time_s
