from dataclasses import replace

import numpy as np
import pytest
import torch

from adapos.simulator import Setup, record
from adapos_training.faults import with_faults, with_lies
from adapos_training.snapshots import Snapshots


@pytest.mark.parametrize("domain", ["cir", "cfr"])
def test_on_a_site_with_no_phase_the_faults_have_none(domain):
    recording = record(Setup(domain=domain, lost=0), 64)
    snapshots = Snapshots.of(replace(recording, site=recording.site.changed(phase=False)))
    cir, antenna = snapshots.inputs(np.arange(64))
    faulty = with_faults(cir, antenna, snapshots.site, np.random.default_rng(0))[0]
    good, spoiled = (torch.view_as_complex(each) for each in (cir, faulty))
    assert not torch.allclose(good, spoiled)
    if domain == "cfr":
        good, spoiled = torch.fft.fft(good), torch.fft.fft(spoiled)
    assert (spoiled * good.conj()).angle().abs().quantile(0.99) < 0.01


def test_the_links_that_are_marked_as_lying_are_those_that_changed():
    snapshots = Snapshots.of(record(Setup(lost=0), 64))
    cir, antenna = snapshots.inputs(np.arange(64))
    lies, numbers, lying = with_lies(cir, antenna, snapshots.site, np.random.default_rng(0))
    assert lying.any(1).all()
    assert torch.equal(lying, (numbers != antenna) | (lies != cir).flatten(2).any(2))
