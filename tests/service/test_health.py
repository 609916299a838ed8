"""Antenna health and the metrics."""

import re

import numpy as np
import pytest

from adapos import Antenna
from adapos.fix import DEGRADED
from adapos.links import Outcome
from adapos_service.monitoring.health import Antennas
from adapos_service.work import Observed
from tests.service.serving import SITE, eventually, link, locate, metric, serving, snapshot

LETTERS = {
    "U": Outcome.USED,
    "f": Outcome.USED,
    "-": Outcome.MISSING,
    "0": Outcome.SILENT,
    "!": Outcome.NOISE,
    "?": Outcome.INCONSISTENT,
    "n": Outcome.UNKNOWN,
}


class Story:
    """Snapshots at 2 Hz, as one of `LETTERS` for each antenna. The link of an f is faint."""

    def __init__(self, site=SITE):
        self.antennas, self.now_s = Antennas(site, np.zeros((3, 4), bool)), 100.0

    def tell(self, seconds, *by_device, at=(np.nan, np.nan), every_s=0.5):
        for _ in range(round(seconds / every_s)):
            self.now_s += every_s
            for slot, letters in enumerate(by_device):
                if letters:
                    outcome = np.array([[LETTERS[letter] for letter in letters]])
                    power = np.array([[1e-4 if letter == "f" else 100.0 for letter in letters]])
                    fix = np.array([DEGRADED]), np.ones(1), np.array([at])
                    batch = Observed(outcome, power, outcome < 0, np.array([slot]), *fix)
                    self.antennas.observe(batch, self.now_s, self.now_s)
        return self

    def report(self):
        return self.antennas.report(self.now_s, self.now_s, np.ones(4, bool))

    def down(self):
        return [each.id for each in self.report()[0] if not each.up]


@pytest.mark.parametrize("fault", "-0!")
def test_an_outage_shows_within_seconds_and_ends_with_the_first_link(fault):
    story = Story().tell(5, "UUUU").tell(3, f"UUU{fault}")
    assert story.down() == []
    assert story.tell(2, f"UUU{fault}").down() == ["a3"]
    assert story.report()[0][3].down_since_s == 105.5
    assert story.tell(600).down() == ["a3"]
    assert story.tell(0.5, "UUUU").down() == []


def test_an_array_is_down_when_all_its_antennas_are():
    story = Story().tell(5, "UUUU").tell(5, "-UUU")
    assert [each.up for each in story.report()[1]] == [True, True, True]
    assert [each.id for each in story.tell(5, "--UU").report()[1] if not each.up] == ["north"]


def test_an_antenna_that_never_worked_is_down():
    assert Story().tell(5, "UU-U").down() == ["a2"]


def test_a_disabled_antenna_is_never_down_and_an_inconsistent_one_only_if_it_falls_silent():
    story = Story().tell(5, "UUUU").tell(5, "UU-U")
    story.antennas.exclude(np.array([0, 0, Outcome.DISABLED, Outcome.INCONSISTENT]), np.zeros(4, bool))
    assert story.down() == []
    assert story.tell(10, "UU-?").down() == []
    assert story.antennas.expected(story.now_s).tolist() == [True, True, False, True]
    assert story.tell(5, "UU--").down() == ["a3"]
    assert story.tell(0.5, "UU-?").down() == []


def test_an_antenna_that_the_model_does_not_know_is_watched_like_any_other():
    story = Story().tell(10, "UUUn")
    assert story.down() == []
    assert story.report()[0][3].level_db == pytest.approx(20)
    assert story.tell(5, "UUU0").down() == ["a3"]


def test_an_idle_site_is_no_outage():
    story = Story().tell(5, "UUUU").tell(2, "U--U").tell(3600)
    assert story.down() == []
    assert story.report()[0][0].availability == 1
    assert story.report()[0][0].level_db == pytest.approx(20)


def test_a_burst_of_misses_counts_even_if_the_site_then_idles():
    assert Story().tell(1, "UUUU").tell(0.3, "UUU-", every_s=0.01).tell(5).down() == ["a3"]


def test_devices_out_of_range_are_no_outage():
    assert Story().tell(5, "UUUU", "UU--").tell(60, None, "UU--").down() == []
    assert Story().tell(5, "UUUU").tell(2, "UUUf").tell(60, "UUU-").down() == []
    assert Story().tell(5, "UUUU").tell(2, "UUUf").tell(60, "UUU0").down() == []


def test_a_new_device_is_a_witness_through_an_array_or_by_its_place():
    assert Story().tell(5, "UUUU").tell(5, None, "U-U-").down() == ["a1"]
    placed = tuple(Antenna(id=f"a{number}", position_m=(10 * number, 0, 2)) for number in range(4))
    story = Story(SITE.model_validate({**SITE.model_dump(), "antennas": placed})).tell(5, "UUUU")
    assert story.tell(20, None, "UUU-", at=(12, 0)).down() == []
    assert story.tell(5, None, "UUU-", at=(28, 0)).down() == ["a3"]


def test_a_served_outage_with_every_series_from_the_start(averaging):
    with serving(model=averaging) as http:

        def series():
            return set(re.findall(r"^(adapos\S+) ", http.get("/metrics").text, re.MULTILINE))

        at_start = series()
        assert metric(http, "adapos_antenna_up") == 4
        locate(http, snapshot(device="secret-device"))
        links = [link("a0"), link("a1", None), link("a2"), link("secret-antenna")]
        for _ in range(25):
            locate(http, {"device": "secret-device", "links": links})
        locate(http, snapshot(5000, antennas=["a0"]))
        http.post("/v1/locate", content="{")
        eventually(lambda: metric(http, "adapos_antenna_up", antenna="a3", array="a3") == 0, 10)

        assert series() == at_start
        assert (
            metric(http, "adapos_antenna_links_total", antenna="a1", array="north", outcome="non_finite")
            == 25
        )
        assert metric(http, "adapos_array_up", array="north") == 1
        assert metric(http, "adapos_snapshots_total", status="degraded") == 25
        assert metric(http, "adapos_unknown_links_total") == 25
        assert metric(http, "adapos_radius95_bucket", le="0.5") == 1
        assert metric(http, "adapos_request_duration_seconds_count") == 28
        report = http.get("/v1/antennas").json()
        assert [each["up"] for each in report["antennas"]] == [True, False, True, False]
        assert report["antennas"][1]["rejected"]["non_finite"] == 25
        assert report["recent"]["unreliable"] == pytest.approx(1 / 27)


def test_any_id_survives_as_a_label(tmp_path):
    name = 'ü "one"\\n\ntwo'
    SITE.changed(antennas=[Antenna(id=name), Antenna(id="a1", array=name)]).save(tmp_path / "site.json")
    with serving(site=tmp_path / "site.json") as http:
        locate(http, snapshot(antennas=[name]))
        assert metric(http, "adapos_antenna_links_total", antenna=name, array=name, outcome="used") == 1
        assert metric(http, "adapos_array_availability_ratio", array=name) == 0.5
