"""The page itself, in headless Chromium."""

import json
import shutil

import pytest
from cabin import write_car
from live_runs import PATIENCE_S, LiveRun

from hil.recording.folder import open_record
from hil.scenarios.action_file import HAND_INPUTS

pytestmark = pytest.mark.realtime
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect


@pytest.fixture
def page():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        pytest.skip("there is no chromium, chromium-browser or google-chrome on the PATH")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 1280, "height": 800}
        )


def test_a_drive_from_the_start_button_to_the_report(page, tmp_path):
    title = "<img src=x onerror=alert(1)>"
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    with LiveRun(tmp_path, "manual", f"--set=title={title}") as run:
        page.goto(run.address)
        expect(page.locator("#phase")).to_have_text("Ready")
        expect(page.locator("#title")).to_have_text(title)
        page.keyboard.press("Enter")
        expect(page.locator("#phase")).to_have_text("Live")
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")

        page.keyboard.press("3")
        page.fill("#steering_deg", "-20")
        page.keyboard.down("Space")
        expect(page.locator("#command_abs_active")).to_contain_class("lit")
        page.keyboard.up("Space")
        page.keyboard.down("ArrowUp")
        expect(page.locator("#throttle_percent")).to_have_value("100")
        page.evaluate("dispatchEvent(new Event('blur'))")
        expect(page.locator("#throttle_percent")).to_have_value("0")

        page.select_option("#fault-kind", "dropped")
        page.select_option("#fault-target", "Motion")
        page.get_by_text("Switch on").click()
        expect(page.locator("#command_warning_lamp")).to_contain_class("lit")
        expect(page.locator("#bus tr", has_text="Motion")).to_contain_text("injected")
        page.get_by_text("Motion: dropped").click()
        expect(page.locator("#faults_active")).not_to_contain_class("lit")

        page.click("#stop")
        expect(page.locator("#phase")).to_have_text("pass")
        assert run.ended()[0] == 0

    drawn_bar = page.evaluate("document.getElementById('pressures').data[0].y")
    assert drawn_bar == pytest.approx(open_record(tmp_path)["brake_pressure_fl_bar"][4::5], abs=1e-4)
    assert page.evaluate("document.getElementById('speeds').data[4].y[0]") == pytest.approx(80, abs=0.1)
    box = page.locator("#slip .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 150, box["y"] + 50, steps=3)
    page.mouse.up()
    page.wait_for_function("() => yaw.layout.xaxis.range[1] < +time.textContent - 0.2")  # all zoom together
    moves = [json.loads(line) for line in (tmp_path / HAND_INPUTS).read_text().splitlines()[1:]]
    assert {move["control"]: move["value"] for move in moves} == {
        "road": "snow",
        "steering_deg": -20,
        "pedal_bar": 0,
        "throttle_percent": 0,
        "dropped on Motion": 0,
        "end": 1,
    }
    with page.expect_popup() as report:  # the server has gone by now
        page.click("#report")
    expect(report.value.locator(".main-svg").first).to_be_visible()
    assert not errors
    assert all(url.startswith(run.address) for url in requests)


def test_further_signals_are_listed_by_their_value_names_and_plotted(page, tmp_path):
    settings = [
        "--set=stimuli.Cabin.Gear=N",
        '--set=plots=[["Cabin.Voltage"]]',
        f"--map={write_car(tmp_path)}",
    ]
    with LiveRun(tmp_path / "run", "manual", *settings) as run:
        page.goto(run.address)
        expect(page.locator("#phase")).to_have_text("Ready")
        page.keyboard.press("Enter")
        expect(page.locator("#signals tr", has_text="Cabin.Gear")).to_have_text("Cabin.GearN")
        expect(page.locator("#signals tr", has_text="Cabin.Voltage")).to_contain_text("13.5 V")
        expect(page.locator(".further .legend").first).to_contain_text("Voltage")
        page.click("#stop")
        assert run.ended()[0] == 0
