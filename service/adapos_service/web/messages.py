"""The JSON bodies of `/v1/locate`, `/v1/locate/batch` and `/v1/reports`, and their way to arrays."""

import struct
from collections.abc import Sequence
from math import nan, sqrt
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType
from pydantic_core import from_json

from adapos.arrays import Floats
from adapos.errors import InputError, LimitError
from adapos.recording_format import LATEST_S
from adapos.site import Domain, Site
from adapos.snapshot import Snapshot
from adapos_service.settings import MAX_DEVICE_CHARACTERS, MAX_LINKS, MAX_VALUES

Decoded = TypeVar("Decoded")
_Values = tuple[float | None, ...]


class Link(Struct, forbid_unknown_fields=True, gc=False):
    """One antenna's channel. NaN, Infinity or null among its numbers rejects this link alone."""

    antenna: str
    re: _Values | None = None
    im: Annotated[_Values, Meta(description="May be left out where the site has no phase.")] | None = None
    power: Annotated[_Values, Meta(description="re^2 + im^2, in place of both, on such a site.")] | None = (
        None
    )
    delay_s: Annotated[float | None, Meta(description="When the first tap starts.")] | UnsetType = UNSET


class LocateRequest(Struct, forbid_unknown_fields=True, gc=False):
    """All the links that are available from one device at one instant."""

    links: list[Link]
    device: Annotated[str, Meta(max_length=MAX_DEVICE_CHARACTERS)] | None = None
    time_s: float | None = None
    domain: Domain | None = None


class ReportRequest(LocateRequest):
    """Some links of a snapshot. A device's reports are gathered by `burst`, `time_s` or their arrival."""

    burst: Annotated[int, Meta(ge=0, le=2**63 - 1)] | None = None


class BatchRequest(Struct, forbid_unknown_fields=True):
    """Snapshots that are answered in order, each as if it came alone."""

    snapshots: list[LocateRequest]


class _LooseBatch(Struct, forbid_unknown_fields=True):
    snapshots: list[Any]


def decode(body: bytes, kind: type[Decoded]) -> Decoded:
    """Read a JSON body. An error names the field, and holds none of its values."""
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError):
        return _convert(_decode_loosely(body), kind)


def decode_batch(body: bytes, max_batch: int, length: int) -> Sequence[LocateRequest | InputError]:
    """Each snapshot of a batch, or what is wrong with it. A link has up to `length` values."""
    snapshots: list[Any]
    try:
        snapshots = msgspec.json.decode(body, type=BatchRequest).snapshots
    except (ValueError, RecursionError):
        snapshots = _convert(_decode_loosely(body), _LooseBatch).snapshots
    if len(snapshots) > max_batch:
        raise LimitError(f"snapshots: {len(snapshots)} are more than the limit of {max_batch}")

    decoded: list[LocateRequest | InputError] = []
    for snapshot in snapshots:
        try:
            decoded.append(_convert(snapshot, LocateRequest))
        except InputError as error:
            decoded.append(error)
    links = sum(len(request.links) for request in decoded if isinstance(request, LocateRequest))
    if links * length > MAX_VALUES:
        raise LimitError(f"snapshots: {links} links are more than the limit of {MAX_VALUES // length}")
    return decoded


def to_snapshot(request: LocateRequest, site: Site, needs_delay: bool, needs_phase: bool) -> Snapshot:
    """The request's links as arrays."""
    links, domain = request.links, request.domain or site.default_domain
    if len(links) > MAX_LINKS:
        raise LimitError(f"links: {len(links)} are more than the limit of {MAX_LINKS}")
    check_time(request.time_s)

    # Packing is several times quicker than NumPy's way through Python's floats, and checks the length too.
    length = site.length(domain)
    pack = struct.Struct(f"{length}f").pack
    parts: list[bytes] = []
    wrong_length = []
    for slot, link in enumerate(links):
        re, im = link.re, link.im
        if re is None or im is None or link.power is not None:
            re, im = _magnitudes(link, slot, needs_phase), (0.0,) * length
        try:
            parts += pack(*re), pack(*im)
        except (struct.error, OverflowError):  # the wrong length, a null, or past float32
            parts += [pack(*[nan] * length)] * 2
            if not len(re) == len(im) == length:
                wrong_length.append(slot)
    planes = np.frombuffer(b"".join(parts), np.float32).reshape(len(links), 2, length)
    values = np.empty((len(links), length), np.complex64)
    values.real, values.imag = planes[:, 0], planes[:, 1]
    ids = [link.antenna for link in links]
    return Snapshot.of(site, ids, values, domain, _delays(links, needs_delay), wrong_length)


def check_time(time_s: float | None) -> None:
    """A time in another unit would spoil the track, and the recording for training."""
    if time_s is not None and not abs(time_s) <= LATEST_S:
        raise InputError(f"time_s: expected Unix or relative seconds, at most {LATEST_S:g}; is it in ms?")


def _magnitudes(link: Link, slot: int, needs_phase: bool) -> _Values:
    """The values of a link that does not have just `re` and `im`."""
    if link.power is not None and (link.re is not None or link.im is not None):
        raise InputError(f"links[{slot}].power: it takes the place of re and im, so send one or the other")
    values = link.re if link.power is None else link.power
    if values is None:
        raise InputError(f"links[{slot}]: expected `re` and `im`, or with no phase `re` or `power`")
    if needs_phase:
        raise InputError(
            f"links[{slot}].{'im' if link.power is None else 'power'}: this server needs phase, as `re` and "
            '`im`; magnitudes need a site file that says "phase": false, and a model trained on them'
        )
    if link.power is None:
        return values
    return tuple([None if power is None or power < 0 else sqrt(power) for power in values])


def _delays(links: Sequence[Link], required: bool) -> Floats | None:
    """[links] Beside links that have a delay, one that leaves it out starts at 0, and null is not finite."""
    given = [link.delay_s for link in links]
    if required and UNSET in given:
        slot = given.index(UNSET)
        raise InputError(f"links[{slot}].delay_s: this model was trained with it, and needs it on every link")
    if not required and set(given) <= {UNSET, None}:
        return None
    return np.array([0.0 if delay_s is UNSET else delay_s for delay_s in given], np.float64)


def _decode_loosely(body: bytes) -> Any:
    """The slow way, which takes the NaN and Infinity that many programs write although JSON has neither."""
    try:
        return from_json(body, allow_inf_nan=True, cache_strings=False)
    except ValueError as error:
        raise InputError(f"the body is not valid JSON: {error}") from error


def _convert(document: Any, kind: type[Decoded]) -> Decoded:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$")
        raise InputError(f"{field.strip('.`') or 'body'}: {cause:.200}") from error
