"""The page itself, in headless Chromium."""

import json
import re
import shutil
import time

import pytest
from cabin import write_car
from live_runs import PATIENCE_S, LiveRun
from processes import interrupt

from hil.recording.folder import open_record
from hil.scenarios.action_file import HAND_INPUTS

pytestmark = pytest.mark.realtime
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect


STARVED_S = 6
FITS = "document.documentElement.scrollHeight <= innerHeight"
ARE_CHARTS = "[...document.querySelectorAll('div.plot')].every(({ data, layout }) => %s)"


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        pytest.skip("there is no chromium, chromium-browser or google-chrome on the PATH")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def open_page(browser, width, height, **options):
    errors = []
    with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture
def page(browser):
    yield from open_page(browser, 1280, 720)


@pytest.fixture
def phone(browser):
    yield from open_page(browser, 390, 800, has_touch=True, is_mobile=True)


def last_moves(folder):
    moves = map(json.loads, (folder / HAND_INPUTS).read_text().splitlines()[1:])
    return {move["control"]: move["value"] for move in moves}


def wait_until(page, expression):
    page.wait_for_function(f"() => {expression}")


def test_a_drive_from_the_start_button_to_the_report(page, tmp_path):
    title = "<img src=x onerror=alert(1)>"
    errors, requests = [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    with LiveRun(tmp_path, "manual", f"--set=title={title}") as run:
        page.goto(run.address)
        expect(page.locator("#phase")).to_have_text("Ready")
        expect(page.locator("#title")).to_have_text(title)
        box = page.locator("#start").bounding_box()
        for _ in range(2):  # a slow double-click
            page.mouse.click(box["x"] + box["width"] / 2, box["y"] + 10)
            expect(page.locator("#phase")).to_have_text("Live")
        assert page.evaluate(FITS)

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
        wait_until(page, "time.textContent > 2")

        page.click("#stop")
        expect(page.locator("#phase")).to_have_text("pass")
        assert run.ended()[0] == 0
        with page.expect_popup() as report:
            page.click("#report")
        expect(report.value.locator(".main-svg").first).to_be_visible()
        report.value.close()

    drawn_bar = page.evaluate("document.getElementById('pressures').data[0].y")
    assert drawn_bar == pytest.approx(open_record(tmp_path)["brake_pressure_fl_bar"][4::5], abs=1e-4)
    assert page.evaluate("document.getElementById('speeds').data[4].y[0]") == pytest.approx(80, abs=0.1)
    box = page.locator("#slip .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 150, box["y"] + 50, steps=3)
    page.mouse.up()
    wait_until(page, "yaw.layout.xaxis.range[1] < +time.textContent - 0.2")  # all zoom together
    page.evaluate("Plotly.relayout('slip', {'xaxis.range': [0, 0.01]})")
    wait_until(page, "pressures.layout.yaxis.range[1] < 20")
    page.locator("#slip .nsewdrag").dblclick(force=True)
    is_whole = "data.every(({ y }) => !y.some((v) => v < layout.yaxis.range[0] || v > layout.yaxis.range[1]))"
    wait_until(page, ARE_CHARTS % f"layout.xaxis.range[1] > 1.9 && {is_whole}")
    page.locator("#speeds .nsewdrag").hover(force=True)
    expect(page.locator("#hover")).to_contain_text("RR, true")
    expect(page.locator("#hover")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert page.evaluate("yaw.data[0].y.some(Number.isNaN)")  # Motion was dropped
    assert last_moves(tmp_path) == {
        "road": "snow",
        "steering_deg": -20,
        "pedal_bar": 0,
        "throttle_percent": 0,
        "dropped on Motion": 0,
        "end": 1,
    }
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
        expect(page.locator("section:has(#further-0) .legend")).to_contain_text("Voltage")
        assert page.evaluate(FITS)


def test_a_series_is_watched_with_its_faults_and_verdicts_and_stays_frozen(page, tmp_path):
    scenario = tmp_path / "two.toml"
    scenario.write_text("""
        base = "cruise"
        title = "Two"
        faults = [{ kind = "silent", target = "wheel_speed_fl", when = "distance_m > 1" }]
        runs = [{ name = "a", set = { duration_s = 0.5 } }, { name = "b", set = { duration_s = 0.3 } }]
    """)
    with LiveRun(tmp_path / "run", scenario) as run:
        page.goto(run.address)
        expect(page.locator("#take-over")).to_be_visible()
        for key in ("ArrowDown", "Space", "3"):
            page.keyboard.press(key)
        page.keyboard.press("f")
        page.click("#start")
        runs = run.ended()[1].runs
        expect(page.locator("#report")).to_be_visible()
        assert not list(run.folder.rglob(HAND_INPUTS))
        expect(page.locator("#title")).to_have_text("Two")
        expect(page.locator("#outcomes a")).to_have_text(
            [f"{each.summary.verdict.upper()} {each.folder}" for each in runs]
        )
        expect(page.locator("#charted")).to_have_text("Charts: Two: a")
        page.keyboard.press("f")
        expect(page.locator("#charted")).to_have_text("Charts: Two: b")
        last = page.evaluate("Object.fromEntries(speeds.data.map(({ name, y }) => [name, y.at(-1)]))")
        assert (last["FL"], last["FL, true"]) == (0, pytest.approx(100, abs=2))
        expect(page.get_by_text("wheel_speed_fl: silent")).to_have_attribute("aria-pressed", "true")
        with page.expect_popup() as report:
            page.click("#outcomes a")
        expect(report.value.locator(".main-svg").first).to_be_visible()


def test_a_starved_server_gives_the_verdict_even_after_the_command_has_ended(page, tmp_path):
    with LiveRun(tmp_path, "cruise", "--duration=60") as run:
        page.goto(run.address)
        page.click("#take-over")
        expect(page.locator("#pedal_bar")).to_be_enabled()
        page.click("#start")
        expect(page.locator("#phase")).to_have_text("Live")
        page.keyboard.press("3")
        expect(page.locator("#drive-note")).to_contain_text("You changed this run")
        for server in run.servers:
            server.suspend()
        interrupt(run.process)
        time.sleep(STARVED_S)
        for server in run.servers:
            server.resume()
        assert run.ended()[0] == 3
        for _ in range(2):
            expect(page.locator("#phase")).to_have_text("invalid")
            expect(page.locator("#notices")).to_contain_text(str(tmp_path))
            expect(page.locator("#report")).to_be_visible()
            page.reload()


def test_a_phone_shows_everything_and_drives_by_touch(phone, tmp_path):
    parts = ["gear=auto", "suspension=true", "hydraulics=detailed"]
    with LiveRun(tmp_path, "manual", "--no-log", *(f"--set=vehicle.{part}" for part in parts)) as run:
        phone.goto(run.address)
        phone.tap("#start")
        expect(phone.locator("#phase")).to_have_text("Live")
        touch = phone.context.new_cdp_session(phone)
        for name, share in (("pedal_bar", 0.75), ("steering_deg", 0.45)):
            phone.locator(f"#{name}").scroll_into_view_if_needed()
            box = phone.locator(f"#{name}").bounding_box()
            for kind, at in (("touchStart", 0.1), ("touchMove", 0.3), ("touchMove", share)):
                point = {"x": box["x"] + at * box["width"], "y": box["y"] + 8}
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
            touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        faults = {"open_inlet": "fl", "open_outlet": "rl", "leak": "front", "dead_pump": "circuit_2"}
        for kind, target in faults.items():
            phone.select_option("#fault-kind", kind)
            phone.select_option("#fault-target", target)
            phone.get_by_text("Switch on").tap()
        expect(phone.locator("#switches [aria-pressed=true]")).to_have_count(len(faults))
        phone.select_option("#fault-kind", "offset")  # it has the longest targets, and an amount
        assert phone.evaluate("document.documentElement.scrollWidth") == 390
        assert phone.evaluate("""[...document.querySelectorAll('select')].every((list) => {
            const width = list.offsetWidth;
            list.style = 'position: fixed; max-width: none';
            return width >= list.offsetWidth;
        })""")
        wait_until(phone, "time.textContent > 1")
        phone.tap("#stop")
        assert {span.kind: span.target for span in run.ended()[1].conduct.faults} == faults
    moved = last_moves(tmp_path)
    assert "throttle_percent" not in moved
    assert (moved["pedal_bar"], moved["steering_deg"]) == pytest.approx((150, 40), abs=10)


def test_it_says_what_it_waits_for(page, tmp_path):
    bus = ["--controller=external", "--interface=virtual", "--channel=rig", "--ready-timeout=900"]
    with LiveRun(tmp_path, "manual", "--set=drive_off=true", *bus) as run:
        page.goto(run.address)
        page.click("#start")
        expect(page.locator("#phase")).to_have_text("Waiting")
        expect(page.locator("#waiting")).to_contain_text(
            re.compile(r"BrakePressure .*on the bus virtual rig.* 8\d\d s")
        )
        page.click("#stop")
        expect(page.locator("#phase")).to_have_text("invalid")
        assert run.ended()[1].reasons == ["The run was ended before it began."]
