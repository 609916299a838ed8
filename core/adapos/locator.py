"""Runs a model in this process. Every route and command goes through it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from adapos.arrays import Floats, Ints, as_pairs
from adapos.errors import InputError
from adapos.fix import DEGRADED, NO_FIX, OK, STATUSES, UNRELIABLE, AntennaUse, Fix, Position
from adapos.links import PADDING, Links, Outcome
from adapos.model_file import EMBEDDED_MODEL, METADATA_KEY, OUTPUTS, ModelInfo
from adapos.recording import Recording
from adapos.site import Domain

_LINKS_A_RUN = 1024
"""Larger batches are run in pieces, which keeps the work in the processor's cache and memory flat."""


@dataclass(frozen=True, slots=True)
class Fixes:
    """The answers for a batch, in the units of the model's frame. A snapshot with no fix has NaN."""

    position: Floats  # [snapshots, 2]
    covariance: Floats  # [snapshots, 2, 2]
    radius95: Floats  # [snapshots]
    status: Ints  # [snapshots] index in `STATUSES`
    outcome: Ints  # [snapshots, links] `Outcome` of each slot


class Locator:
    """A model, ready to turn links into positions. It keeps no state, and threads may share it."""

    def __init__(self, path: str | PathLike[str] = EMBEDDED_MODEL, *, threads: int = 1) -> None:
        try:
            content = Path(path).read_bytes()
            self._session = open_session(content, threads)
            metadata = self._session.get_modelmeta().custom_metadata_map
            if METADATA_KEY not in metadata:
                raise InputError("it is an ONNX file, but adapos did not export it")
            self.info = ModelInfo.from_json(metadata[METADATA_KEY])
        except OSError as error:
            raise InputError(f"cannot read the model {path}: {error.strerror}") from error
        except InputError as error:
            raise InputError(f"model {path}: {error}") from error
        self.id = hashlib.sha256(content).hexdigest()[:8]
        self.site = self.info.site

    def locate(
        self,
        values: ArrayLike,
        antennas: Sequence[str] | None = None,
        *,
        delay_s: ArrayLike | None = None,
        domain: Domain | None = None,
    ) -> Fix:
        """Locate one snapshot: complex `values` [links, taps] from `antennas` (default: all, in order)."""
        ids = list(self.site.ids if antennas is None else antennas)
        array = np.asarray(values, np.complex64)
        if array.ndim != 2 or len(array) != len(ids):
            raise InputError(f"values: expected complex [{len(ids)}, taps], got {list(array.shape)}")
        if len(set(ids)) < len(ids):
            raise InputError("antennas: an antenna appears twice")
        antenna = np.array([[self.site.index.get(name, len(self.site.ids)) for name in ids]], np.int64)
        delays = None if delay_s is None else np.asarray(delay_s, np.float64)[None]
        fixes = self.run(Links(array[None], antenna, domain or self.site.default_domain, delays))
        outcomes = dict(zip(ids, map(Outcome, fixes.outcome[0].tolist()), strict=True))
        use = AntennaUse(
            used=[name for name in self.site.ids if outcomes.get(name) == Outcome.USED],
            missing=[name for name in self.site.ids if name not in outcomes],
            rejected={name: outcome.name.lower() for name, outcome in outcomes.items() if outcome},
        )
        position = None
        if fixes.status[0] != NO_FIX:
            x, y = fixes.position[0].tolist()
            position = Position(x, y, self.info.frame, float(fixes.radius95[0]), fixes.covariance[0].tolist())
        return Fix(STATUSES[fixes.status[0]], position, None, use, self.id)

    def locate_recording(self, recording: Recording, keep: np.ndarray | None = None) -> Fixes:
        """Locate each snapshot, from only the links that `keep` [snapshots, antennas] allows, if given."""
        if recording.site.ids != self.site.ids:
            raise InputError("the recording was read for another site than the model's")
        return self.run(recording.links(keep))

    def run(self, links: Links) -> Fixes:
        """Check, convert and locate a batch. No snapshot's answer depends on another's."""
        if self.info.needs_delay and links.delay_s is None:
            raise InputError("delay_s: this model was trained with it, and needs it on every link")
        count, width = links.antenna.shape
        step = max(1, _LINKS_A_RUN // max(1, width))
        if count <= step:
            return self._run(links)
        parts = []
        for start in range(0, count, step):
            rows = slice(start, start + step)
            delay_s = None if links.delay_s is None else links.delay_s[rows]
            parts.append(self._run(Links(links.values[rows], links.antenna[rows], links.domain, delay_s)))
        return Fixes(*(np.concatenate([getattr(part, key) for part in parts]) for key in Fixes.__slots__))

    def _run(self, links: Links) -> Fixes:
        taps = self.info.window.prepare(links)
        cir, antenna = taps.cir, taps.antenna
        used = (antenna != PADDING).sum(1)
        most = used.max(initial=0)
        if not most:
            nothing = [np.full((len(used), *shape), np.nan, np.float32) for shape in ((2,), (2, 2), ())]
            return Fixes(nothing[0], nothing[1], nothing[2], np.full(len(used), NO_FIX), taps.outcome)
        if most < antenna.shape[1]:
            slots = np.arange(len(used))[:, None], np.argsort(antenna == PADDING, 1, "stable")[:, :most]
            cir, antenna = cir[slots], antenna[slots]
        position, covariance, radius95, novelty = self._session.run(
            OUTPUTS, {"cir": as_pairs(cir), "antenna": antenna}
        )
        complete = (used == len(self.site.ids)) & (taps.outcome <= Outcome.MISSING).all(1)
        status = np.where(novelty <= 1, np.where(complete, OK, DEGRADED), UNRELIABLE)
        failed = (used == 0) | ~np.isfinite(position.sum(1) + radius95)
        if failed.any():
            status[failed] = NO_FIX
            position[failed] = covariance[failed] = radius95[failed] = np.nan
        return Fixes(position, covariance, radius95, status, taps.outcome)


def open_session(content: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """An ONNX Runtime session that uses no processor time while idle."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise InputError("it is not an ONNX file, or is cut off or damaged") from error
