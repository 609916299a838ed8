import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapos import InputError
from adapos.links import Outcome
from adapos.simulator import TEST_DRIVE, Box, Fleet, Setup, record
from adapos.simulator.motion import Driver
from adapos.simulator.paths import Paths, trace
from adapos.simulator.radio import receive, sample
from adapos.site import LIGHT_M_S
from adapos.taps import TapWindow

seeded = settings(derandomize=True, deadline=None, max_examples=15)
DEMO = Setup()
CLEAN = {"snr_db": 200, "jitter_s": 0, "lost": 0}


def inside(box, points):
    return ((points[..., :2] > box[:2]) & (points[..., :2] < box[2:])).all(-1)


def peak_taps(cir):
    """The place of each link's strongest path, to a hundredth of a tap."""
    grid = np.arange(0, cir.shape[-1], 0.01)
    return grid[np.abs(cir @ np.sinc(np.arange(cir.shape[-1])[:, None] - grid)).argmax(-1)]


@seeded
@given(st.lists(st.integers(-3, 8), min_size=4, max_size=4))
def test_chord_against_counting_points(ends):
    box, (start, end) = Box(0.5, 1.5, 4.5, 3.5), np.reshape(ends, (2, 2)).astype(float)
    counted = inside(box, np.linspace(start, end, 20_001)).mean() * np.linalg.norm(end - start)
    assert box.chord_m(start, end) == pytest.approx(counted, abs=2e-3)


@seeded
@given(st.floats(1, 19), st.floats(1, 13))
def test_delays_against_bouncing_off_one_wall_after_another(x, y):
    setup = Setup(arrays=1, elements=1)
    scene, antenna, device = setup.scene, setup.site.positions_m[0], np.array([x, y, 1.0])
    walls = [(0, 0.0), (0, 20.0), (1, 0.0), (1, 14.0)]
    images = [device]
    for _ in range(2):
        images += [np.where(np.arange(3) == axis, 2 * at - p, p) for p in images for axis, at in walls]
    images = {tuple(image.round(9)) for image in images}

    def optical_m(start, end):
        folded = np.linspace(start, end, 20_001)[:, :2] % (40, 28)
        share = inside(scene.obstacle, np.minimum(folded, (40, 28) - folded)).mean()
        return np.linalg.norm(end - start) + 0.4 * share * np.linalg.norm((end - start)[:2])

    lengths_m = [optical_m(np.array(image), antenna) for image in images]
    lengths_m += [optical_m(device, place) + optical_m(place, antenna) for place in scene.scatterers_m]
    traced_m = trace(scene, setup.site, device[None]).delay_s[0, 0] * LIGHT_M_S
    np.testing.assert_allclose(np.sort(traced_m), np.sort(lengths_m), atol=0.01)


def test_a_clear_path_has_the_phase_of_its_length_and_a_blocked_one_is_weak_and_late():
    setup, device = Setup(elements=1), np.array([[16.0, 9.0, 1.0]])
    paths = trace(setup.scene, setup.site, device)
    length_m = np.linalg.norm(setup.site.positions_m - device, axis=1)
    free = setup.scene.diagonal_m / 2 / length_m * np.exp(-2j * np.pi * 3.7e9 * length_m / LIGHT_M_S)
    np.testing.assert_allclose(paths.gain[0, 1:, 0], free[1:], rtol=1e-6)
    assert abs(paths.gain[0, 0, 0]) < abs(free[0]) / 4
    assert paths.delay_s[0, 0, 0] * LIGHT_M_S > length_m[0] + 0.5


@pytest.mark.parametrize("domain", ["cir", "cfr"])
@pytest.mark.parametrize("taps", [1, 7, 32])
def test_sampling_against_a_plain_sum(domain, taps):
    setup, rng = Setup(domain=domain, taps=taps), np.random.default_rng(0)
    delays_s, gains = rng.uniform(0, taps, 5) * setup.site.tap_s, rng.normal(size=(5, 2)) @ [1, 1j]
    expected = np.zeros(taps, complex)
    for gain, delay_s in zip(gains, delays_s, strict=True):
        if domain == "cfr":
            expected += gain * np.exp(-2j * np.pi * np.array(setup.site.subcarriers_hz) * delay_s)
        else:
            expected += gain * np.sinc(np.arange(taps) - delay_s * setup.site.bandwidth_hz)
    np.testing.assert_allclose(sample(setup, Paths(delays_s[None], gains[None]))[0], expected, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"domain": "cfr"}, {"delays": True}])
def test_the_prepared_taps_show_the_true_differences_in_range(options):
    setup = Setup(**CLEAN, **options)
    recording = record(setup, 600)[::15]
    window = TapWindow.covering(setup.site, recording.delay_s, recording.mask)
    peak_m = peak_taps(window.prepare(recording.links()).cir) * setup.site.tap_s * LIGHT_M_S
    device_m = np.pad(recording.position_m, ((0, 0), (0, 1)), constant_values=1)
    clock_m = peak_m - np.linalg.norm(device_m[:, None] - setup.site.positions_m, axis=-1)
    assert np.median(np.abs(clock_m - np.median(clock_m, 1, keepdims=True))) < 0.4
    assert np.median(clock_m, 1).std() > 2


def test_phases_compare_within_an_array_and_not_between_arrays():
    setup = Setup(**CLEAN)
    paths = trace(setup.scene, setup.site, np.tile([4.0, 10.0, 1.0], (200, 1)))
    values, _, _ = receive(
        setup, Paths(paths.delay_s[..., :1], paths.gain[..., :1]), np.random.default_rng(0)
    )
    turn = np.exp(1j * np.angle((values * values[:, :1].conj()).sum(-1))).mean(0)
    length_m = np.linalg.norm(setup.site.positions_m[:4] - [4, 10, 1], axis=1)
    expected = np.exp(-2j * np.pi * setup.carrier_hz * (length_m - length_m[0]) / LIGHT_M_S)
    np.testing.assert_allclose(turn[:4], expected, atol=1e-3)
    assert np.abs(turn[4:]).max() < 0.25


@pytest.mark.parametrize("shared", [True, False])
def test_without_a_shared_clock_each_link_has_its_own_offset_and_gain(shared):
    setup = Setup(**CLEAN, shared_clock=shared)
    one_path = Paths(np.zeros((20, 16, 1)), np.ones((20, 16, 1), complex))
    values, _, _ = receive(setup, one_path, np.random.default_rng(0))
    assert (peak_taps(values).std(1).mean() < 0.01) == shared
    assert (np.linalg.norm(values, axis=-1).std(1).mean() < 0.01) == shared


def test_noise_and_lost_reports_have_the_size_asked_for():
    silence = Paths(np.zeros((500, 16, 1)), np.zeros((500, 16, 1), complex))
    values, mask, _ = receive(Setup(snr_db=20, lost=0.2), silence, np.random.default_rng(0))
    assert np.mean(np.abs(values[mask]) ** 2) == pytest.approx(0.01, rel=0.02)
    assert mask.mean() == pytest.approx(0.8, abs=0.03)
    np.testing.assert_array_equal(mask, np.repeat(mask[:, ::4], 4, 1))


@seeded
@given(st.integers(0, 999), st.floats(1, 200), st.floats(1, 200), st.floats(0.1, 20), st.floats(0.01, 5))
def test_a_device_keeps_to_the_free_floor_and_its_speed(seed, width_m, depth_m, speed_m_s, step_s):
    scene = Setup(seed=seed, width_m=width_m, depth_m=depth_m).scene
    driver = Driver(scene, speed_m_s, np.random.default_rng(seed))
    track_m = np.array([driver.step(step_s) for _ in range(200)])
    assert inside(scene.walls, track_m).all()
    assert not inside(scene.obstacle, track_m).any()
    assert np.linalg.norm(np.diff(track_m, axis=0), axis=1).max() <= 1.3 * speed_m_s * step_s


def test_a_long_drive_is_smooth_covers_the_floor_and_sometimes_stops():
    driver = Driver(DEMO.scene, 1.0, np.random.default_rng(0))
    track_m = np.array([driver.step(0.2) for _ in range(8000)])
    cells = np.histogram2d(*track_m.T, bins=[np.arange(1, 20), np.arange(1, 14)])[0]
    assert (cells > 0).mean() > 0.9
    assert 0.02 < (np.linalg.norm(np.diff(track_m, axis=0), axis=1) < 0.01).mean() < 0.2
    assert np.linalg.norm(np.diff(track_m, 2, axis=0), axis=1).max() / 0.2**2 < 4


@pytest.mark.parametrize(
    "options", [{}, {"taps": 1}, {"domain": "cfr"}, {"elements": 1, "arrays": 6}, {"shared_clock": False}]
)
def test_the_link_checks_accept_what_is_simulated(options):
    recording = record(Setup(**options), 200)
    outcome = TapWindow(recording.site).prepare(recording.links()).outcome
    assert (outcome[recording.mask] != Outcome.USED).mean() <= 0.01


def test_a_seed_repeats_and_a_drive_differs():
    first = record(DEMO, 20)
    np.testing.assert_array_equal(record(Setup(), 20).values, first.values)
    assert not np.allclose(record(DEMO, 20, drive=TEST_DRIVE).position_m, first.position_m)
    assert Setup(seed=1).scene.obstacle != DEMO.scene.obstacle


def test_the_demo_scene_is_the_one_that_the_embedded_model_knows():
    np.testing.assert_allclose(DEMO.scene.obstacle, [9.589, 5.184, 12.055, 6.882], atol=1e-3)


def test_a_live_fleet_gives_one_snapshot_a_device():
    fleet = Fleet(DEMO, 3, start_s=100)
    before, now = fleet.step(0.25), fleet.step(0.5)
    assert now.device.tolist() == ["agv-1", "agv-2", "agv-3"]
    assert now.time_s.tolist() == [100.75] * 3
    assert len(np.unique(now.position_m, axis=0)) == 3
    assert 0 < np.abs(now.position_m - before.position_m).max() < 0.7
    with pytest.raises(InputError, match="forward in time"):
        fleet.step(-1)
