"""Runs every check on a recording."""

from dataclasses import dataclass

import numpy as np

from adapos.inspection.antennas import AntennaReport, check_antennas, report_antennas
from adapos.inspection.delays import check_delays
from adapos.inspection.drive import Drive, Timing
from adapos.inspection.phases import check_phases
from adapos.inspection.sample import Finding, Sample, spread
from adapos.recording import Recording
from adapos.site import Domain


@dataclass(frozen=True)
class Inspection:
    snapshots: int
    domain: Domain
    length: int  # taps or subcarriers of a link
    has_delay: bool
    peak_taps: tuple[int, int] | None  # between which 90% of the links have their strongest tap
    devices: int
    timing: Timing | None
    labels: int
    extent_m: tuple[float, ...] | None  # of the labels: least x, least y, most x, most y
    antennas: list[AntennaReport]
    findings: list[Finding]


def inspect(recording: Recording) -> Inspection:
    """Antennas and times are judged on every snapshot, and delays and phases on a sample."""
    drive = Drive.of(recording)
    antennas = report_antennas(recording, drive.order)
    sample = Sample.of(recording[spread(drive.order, recording)])
    findings = [*check_antennas(antennas, len(recording)), *check_delays(sample)]

    labelled, extent_m, peak_taps = np.flatnonzero(recording.labelled), None, None
    if recording.position_m is not None and labelled.size:
        labels_m = recording.position_m[labelled]
        extent_m = (*labels_m.min(0).tolist(), *labels_m.max(0).tolist())
        findings += check_phases(Sample.of(recording[spread(labelled, recording)]))
    if sample.heard.any():
        least, most = np.quantile(sample.power[sample.heard].argmax(1), [0.05, 0.95], method="nearest")
        peak_taps = int(least), int(most)
    return Inspection(
        snapshots=len(recording),
        domain=recording.domain,
        length=recording.values.shape[2],
        has_delay=recording.delay_s is not None,
        peak_taps=peak_taps,
        devices=1 if recording.device is None else len(np.unique(recording.device)),
        timing=drive.timing(),
        labels=len(labelled),
        extent_m=extent_m,
        antennas=antennas,
        findings=[*findings, *drive.check()],
    )
