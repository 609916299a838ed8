"""Runs a model in this process. Every route and command goes through it."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from adapos.arrays import Bools, Floats, Ints, as_pairs
from adapos.errors import InputError
from adapos.fix import DEGRADED, NO_FIX, OK, UNRELIABLE, Fix, Fixes
from adapos.links import PADDING, REASONS, Links, Outcome, SiteOrder
from adapos.model_file import EMBEDDED_MODEL, METADATA_KEY, OUTPUTS, ModelInfo
from adapos.recording import Recording
from adapos.site import Domain, Site
from adapos.site_conflicts import site_conflict
from adapos.snapshot import Batch, LinkValues, Snapshot
from adapos.taps import Taps, TapWindow

if TYPE_CHECKING:
    import onnxruntime

_LINKS_A_PIECE = 16384
"""A larger batch is checked and converted in pieces, which keeps memory flat."""

_LINKS_A_RUN = 1024
"""The most that the graph gets at once, so that its working memory stays in the cache."""

_RUN_COST_IN_LINKS = 40
"""Starting one more run of the graph takes about as long as this many links of padding."""

_TOWARDS_OK = np.array([1, 0, *[-1] * len(REASONS)])
"""By `Outcome`. Over a snapshot's slots it adds up to the site's antennas only if all were used."""


class Locator:
    """A model, ready to turn links into positions. It keeps no state, and threads may share it.

    With a `site`, antennas are named and numbered as in that one, which may have more than the model knows.
    """

    def __init__(
        self, path: str | PathLike[str] = EMBEDDED_MODEL, *, site: Site | None = None, threads: int = 1
    ) -> None:
        try:
            content = Path(path).read_bytes()
            self._session = open_session(content, threads)
            metadata = self._session.get_modelmeta().custom_metadata_map
            if METADATA_KEY not in metadata:
                raise InputError("it is an ONNX file, but adapos did not export it")
            self.info = ModelInfo.from_json(metadata[METADATA_KEY])
            if lacking := set(OUTPUTS) - {output.name for output in self._session.get_outputs()}:
                raise InputError(f"its graph lacks the output {min(lacking)}")
        except OSError as error:
            raise InputError(f"cannot read the model {path}: {error.strerror}") from error
        except InputError as error:
            raise InputError(f"model {path}: {error}") from error
        self.id = hashlib.sha256(content).hexdigest()[:8]
        self.site = trained = self.info.site
        if site is not None:
            if conflict := site_conflict(site, trained):
                raise InputError(f"model {path} does not fit the site: {conflict}")
            self.site = trained.changed(antennas=site.antennas)  # training has the last word on the radio
        index = [trained.index.get(name, PADDING) for name in self.site.ids]
        self.in_model: Bools = np.not_equal(index, PADDING) & ~np.isin(self.site.ids, self.info.unheard)
        """[antennas] false for those that the model does not know, or that training never heard."""
        self.uses_all = bool(self.in_model.all())
        self._window = TapWindow(self.site, self.info.spare_taps)
        # [antennas + 1] each one's index in the graph. `PADDING` picks the last, and so stays as it is.
        self._graph_index = None if self.site.ids == trained.ids else np.array([*index, PADDING], np.int64)

    def locate(
        self,
        values: LinkValues,
        antennas: Sequence[str] | None = None,
        *,
        delay_s: ArrayLike | None = None,
        domain: Domain | None = None,
    ) -> Fix:
        """Locate one snapshot: complex `values` [links, taps] from `antennas` (default: all, in order).

        Real values are magnitudes. A bad link is left out and named in the answer. If all are unknown or of
        the wrong length, or an antenna appears twice, this raises `InputError`.
        """
        snapshot = Snapshot.from_arrays(self.site, values, antennas, delay_s, domain)
        return snapshot.with_unknown(self._locate(snapshot.links)[0])

    def locate_batch(
        self,
        values: ArrayLike,
        antennas: Sequence[str] | None = None,
        *,
        mask: ArrayLike | None = None,
        delay_s: ArrayLike | None = None,
        domain: Domain | None = None,
    ) -> list[Fix]:
        """Locate complex `values` [snapshots, links, taps]. `mask` [snapshots, links] is false if missing."""
        batch = Batch.of(values, self.site.ids if antennas is None else antennas, mask, delay_s)
        if not len(batch.values):
            return []
        if (links := batch.plain_links(self.site, domain)) is not None:
            return self._locate(links)
        snapshots: list[Snapshot] = []
        for row in batch:
            try:
                snapshots.append(Snapshot.from_arrays(self.site, *row, domain))
            except InputError as error:
                raise InputError(f"snapshot {len(snapshots)}: {error}") from error
        fixes = self._locate(Links.join([snapshot.links for snapshot in snapshots]))
        return list(map(Snapshot.with_unknown, snapshots, fixes))

    def locate_recording(self, recording: Recording, keep: Bools | None = None) -> Fixes:
        """Locate each snapshot, from only the links that `keep` [snapshots, antennas] allows, if given."""
        if recording.site.ids != self.site.ids:
            raise InputError("the recording was read for another site than the model's")
        return self.run(recording.links(keep))

    def run(self, links: Links) -> Fixes:
        """Check, convert and locate a batch. No snapshot's answer depends on another's."""
        self.require_delay(links)
        step = max(1, _LINKS_A_PIECE // max(1, links.antenna.shape[1]))
        if len(links) <= step:
            return self.infer(self.prepare(links))
        parts = [
            self.infer(self.prepare(links[start : start + step])) for start in range(0, len(links), step)
        ]
        return Fixes(*(np.concatenate([getattr(part, key) for part in parts]) for key in Fixes.__slots__))

    def require_delay(self, links: Links) -> None:
        """Refuse links that lack a `delay_s` which the model needs."""
        if self.info.needs_delay and links.delay_s is None and links.antenna.size:
            raise InputError("delay_s: this model was trained with it, and needs it on every link")

    def prepare(self, links: Links) -> Taps:
        """The first half of `run`: check the links, and leave out those that this model cannot use."""
        in_model = None if self.uses_all else self.in_model
        return self._window.prepare(links, needs_phase=self.site.phase, in_model=in_model)

    def infer(self, taps: Taps) -> Fixes:
        """The second half of `run`: locate what `prepare` made."""
        position, covariance, radius95, novelty, suspicion = self._run_graph(taps)
        status = np.where(novelty <= 1, OK, UNRELIABLE)
        if taps.outcome.shape[1] != len(self.site.ids) or np.count_nonzero(taps.outcome):
            lacking = _TOWARDS_OK.take(taps.outcome).sum(1) != len(self.site.ids)
            status[lacking & (status == OK)] = DEGRADED
        finite = np.isfinite(np.concatenate([position, covariance.reshape(-1, 4), radius95[:, None]], 1))
        if np.count_nonzero(finite) < finite.size:
            failed = ~finite.all(1)
            status[failed] = NO_FIX
            position[failed] = covariance[failed] = radius95[failed] = np.nan
        return Fixes(position, covariance, radius95, status, taps.outcome, suspicion)

    def _run_graph(self, taps: Taps) -> list[Floats]:
        """The graph's outputs, with NaN for a snapshot that has no link to use."""
        antenna = taps.antenna if self._graph_index is None else self._graph_index[taps.antenna]
        if 0 < antenna.size <= _LINKS_A_RUN and not np.count_nonzero(taps.outcome):
            return list(self._session.run(OUTPUTS, {"cir": as_pairs(taps.cir), "antenna": antenna}))
        nothing = Fixes.none(taps.outcome)
        outputs = [nothing.position, nothing.covariance, nothing.radius95, nothing.radius95.copy()]
        unused, (count, width) = antenna == PADDING, antenna.shape
        used_first = np.argsort(unused, 1, "stable") + width * np.arange(count)[:, None]  # flat indices
        cir = as_pairs(taps.cir).reshape(-1, taps.cir.shape[2], 2)
        runs = []
        for rows, links in _runs(width - unused.sum(1)):
            slots = used_first[rows, :links]
            inputs = {"cir": cir.take(slots, 0), "antenna": antenna.take(slots)}
            *answers, suspicion = self._session.run(OUTPUTS, inputs)
            nothing.suspicion.put(slots, suspicion)
            runs.append([rows, *answers])
        if runs:
            rows, *answers = map(np.concatenate, zip(*runs, strict=True))
            for output, values in zip(outputs, answers, strict=True):
                output[rows] = values
        nothing.suspicion[unused] = np.nan
        return [*outputs, nothing.suspicion]

    def _locate(self, links: Links) -> list[Fix]:
        fixes = self.run(links)
        by_antenna = SiteOrder(links.antenna, len(self.site.ids))(fixes.outcome, Outcome.MISSING)
        return fixes.describe(self.site, by_antenna, self.info.frame, self.id)


def _runs(used: Ints) -> Iterator[tuple[Ints, int]]:
    """Group snapshots by their counts of links `used`: the rows of each run of the graph, and its width.

    Going from the widest to the narrowest, a group ends when its padding would cost more than another run.
    """
    order = np.argsort(-used)
    groups: list[list[int]] = []  # [width, snapshots]
    padding = 0
    for width, count in sorted(Counter(used.tolist()).items(), reverse=True):
        if width and groups and (padding := padding + (groups[-1][0] - width) * count) <= _RUN_COST_IN_LINKS:
            groups[-1][1] += count
        elif width:
            groups.append([width, count])
            padding = 0
    for width, count in groups:
        rows, order, step = order[:count], order[count:], max(1, _LINKS_A_RUN // width)
        for start in range(0, count, step):
            yield rows[start : start + step], width


def open_session(content: bytes, threads: int = 1) -> "onnxruntime.InferenceSession":
    """An ONNX Runtime session that uses no processor time while idle."""
    import onnxruntime  # here, so that clients and commands with no model start without it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen, and is no quicker
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise InputError("it is not an ONNX file, or is cut off or damaged") from error
