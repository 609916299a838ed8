"""The live map in a real browser, and the stage behind the demo's switches."""

import math
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from adapos import Antenna, Site
from tests.cli.averaging_model import write_model
from tests.programs import program
from tests.service.serving import SITE, eventually, link, locate, serving, snapshot

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = '<img src=x onerror="alert(1)">'
CORNERS = Site(
    carrier_hz=3.7e9,
    bandwidth_hz=1e8,
    taps=2,
    antennas=(
        Antenna(id="origin", position_m=(0, 0, 3)),
        Antenna(id="far", position_m=(30, 20, 3)),
        Antenna(id=MARKUP, array="<b>east</b>", position_m=(30, 0, 3)),
        Antenna(id="unplaced"),
    ),
)
MOMENT = {"time_s": 0, "positions_m": {}, "walls": [0, 0, 1, 1], "obstacles": [], "off": ["a0"]}


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    expect.set_options(timeout=15_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser,
    ):
        yield browser


@contextmanager
def visit(browser, url):
    """The map, which must raise no error and load nothing from elsewhere."""
    errors, asked = [], []
    with browser.new_page(reduced_motion="reduce") as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        yield page
    assert not errors
    assert all(address.startswith(url) for address in asked)


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def dot(page, antenna):
    return page.locator("#antennas circle").filter(
        has=page.locator("title", has_text=re.compile(f"^{re.escape(antenna)}$"))
    )


def test_with_a_key_it_draws_the_site_to_scale_and_ids_as_text(browser, tmp_path):
    model = write_model(tmp_path / "model.onnx", CORNERS)
    with serving(model=model, api_key="s3cret") as http, visit(browser, http.server.url) as page:
        http.headers["authorization"] = "Bearer s3cret"
        for _ in range(20):
            locate(
                http,
                {"links": [link("origin", 6, 15), link(MARKUP, 6, 15), link("far", None)], "device": MARKUP},
            )
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That key was refused.")).to_be_visible()
        expect(page.locator(".device")).to_have_count(0)
        page.get_by_label("API key").fill("s3cret")
        page.keyboard.press("Enter")

        expect(page.locator(".device text")).to_have_text(MARKUP)
        expect(page.locator("#device-list td").first).to_have_text(MARKUP)
        expect(page.locator("#array-list li").nth(2).get_by_role("button")).to_have_text(
            ["<b>east</b>", MARKUP]
        )
        expect(page.locator("b, main img, aside img")).to_have_count(0)

        (left, bottom), (right, top) = centre(dot(page, "origin")), centre(dot(page, "far"))
        pixels_a_metre = (right - left) / 30
        assert bottom - top == pytest.approx(20 * pixels_a_metre, abs=1)
        assert centre(page.locator(".device circle")) == pytest.approx(
            (left + 6 * pixels_a_metre, bottom - 15 * pixels_a_metre), abs=1
        )
        radius_m = math.sqrt(5.991 / 2)  # two links give a variance of 1/2
        assert float(page.locator("ellipse").get_attribute("rx")) == pytest.approx(
            radius_m * pixels_a_metre, abs=1
        )

        expect(dot(page, "far")).to_contain_class("down")
        expect(dot(page, "origin")).to_contain_class("up")
        expect(page.locator("#antennas-up")).to_have_text("2 of 4")
        expect(page.get_by_text("True position")).to_be_hidden()
        http.server.stop()
        expect(page.locator("#connection")).to_have_text("No connection")


def test_a_site_with_no_model_and_no_positions_still_shows_its_antennas(browser, tmp_path):
    SITE.save(tmp_path / "site.json")
    with serving(site=tmp_path / "site.json") as http:
        locate(http, snapshot(device="agv"))
        with visit(browser, http.server.url) as page:
            expect(page.locator("#model")).to_have_text("No model yet")
            expect(page.locator("#array-list .antenna.up")).to_have_text(list(SITE.ids))
            expect(page.locator("#device-list")).to_contain_text("no fix")


def test_it_shows_the_antennas_that_are_left_out(browser, averaging, tmp_path):
    SITE.changed(antennas=[*SITE.antennas, Antenna(id="added")]).save(tmp_path / "site.json")
    with serving(model=averaging, site=tmp_path / "site.json", disable=("a0",)) as http:
        http.server.service.pipeline.exclusions.set_inconsistent(np.arange(5) == 2)
        locate(http, snapshot(antennas=[*SITE.ids, "added"]))
        with visit(browser, http.server.url) as page:
            for state, ids in {"disabled": ["a0"], "inconsistent": ["a2"], "unused": ["added"]}.items():
                expect(page.locator(f"#array-list .antenna.{state}")).to_have_text(ids)
            expect(page.locator("#array-list .name.up")).to_have_text(["north", "a3"])
            expect(page.locator("#notice")).to_contain_text("disagreeing with the other antennas: a2")
            expect(page.locator("#antennas-up")).to_have_text("5 of 5")


@pytest.fixture
def demo_url():
    command = [Path(sys.executable).with_name("adapos"), "demo", "--port", "0", "--seconds", "120"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            # A click holds the show at its first act, with all antennas on, however slow the browser is.
            click = {"antennas": ["a0"], "on": True}
            eventually(lambda: httpx.post(f"{url}demo/switch", json=click, trust_env=False).is_success)
            yield url
        finally:
            process.kill()


def test_in_the_demo_a_click_switches_antennas_off_and_the_ellipses_grow(browser, demo_url):
    with visit(browser, demo_url) as page:

        def size():
            return page.locator("ellipse").evaluate_all(
                "all => all.reduce((sum, one) => sum + one.rx.baseVal.value, 0)"
            )

        expect(page.locator("#map .truth:visible")).to_have_count(3)
        expect(page.locator("#device-list td:last-child")).to_have_text([re.compile(r"\d m")] * 3)
        expect(page.locator(".trail[points*=' ']").first).to_be_attached()
        with_all = size()

        dot(page, "a13").click()
        expect(page.locator("#array-list .antenna.off")).to_have_text(["a13"])
        for array in range(3):
            page.locator("#antennas").get_by_text(f"array{array}").click()
        expect(page.locator("#antennas circle.off")).to_have_count(13)

        def used():
            fixes = page.request.get(f"{demo_url}v1/positions").json()["positions"]
            return {antenna for fix in fixes for antenna in fix["antennas"]["used"]}

        eventually(lambda: used() == {"a12", "a14", "a15"})
        eventually(lambda: size() > 1.5 * with_all)

        dot(page, "a13").click()
        eventually(lambda: "a13" in used())
        page.get_by_text("Resume the show").click()
        expect(page.get_by_text("Resume the show")).to_be_hidden()


def test_the_stage_needs_the_key_and_a_demo_and_leaves_positioning_alone(averaging):
    click = {"antennas": ["a1"], "on": False}
    with serving(model=averaging, api_key="s3cret") as http:
        assert http.get("/demo").status_code == http.post("/demo/moment", json=MOMENT).status_code == 401
        http.headers["authorization"] = "Bearer s3cret"
        assert http.post("/demo/switch", json=click).status_code == 409
        assert http.post("/demo/moment", json=MOMENT).json()["off"] == ["a0"]
        assert http.post("/demo/switch", json=click).json()["off"] == ["a0", "a1"]
        assert http.post("/demo/moment", json={**MOMENT, "off": []}).json()["off"] == ["a0", "a1"]
        assert locate(http, snapshot())["status"] == "ok"
        assert http.post("/demo/resume").json()["off"] == []
        assert http.post("/demo/switch", json={**click, "antennas": ["other"]}).status_code == 422
        assert http.post("/demo/moment", content=b"{").status_code == 422
        assert http.post("/demo/moment", content=b" " * 200_000).status_code == 413
