"""Pages as a user meets them: zoomed, printed, and in a narrow window."""

import shlex
import sys

import numpy as np
import pytest
from report_pages import drawn_charts
from synthetic_runs import stop_summary, write_run

import hil
from hil.recording.summary import ChildRun
from hil.reports.overview import finish_runs, suite_summary
from hil.reports.packing import packed
from hil.system import command_line

LAYOUTS = "[...document.querySelectorAll('.chart')].map(chart => chart.layout)"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    changes = {
        "faults": [{"kind": "stuck", "target": "yaw_rate", "at_s": 1}],
        "vehicle.gear": 3,
        "road": "wet",
    }
    folder = tmp_path_factory.mktemp("locked") / "run"
    return hil.run(clock="lockstep", controller="none", set=changes | {"speed_kph": 60}, out=folder)


def opened(page, report):
    page.goto(report.as_uri())
    return drawn_charts(page)


def test_a_page_names_its_conditions_and_draws_and_shades_what_was_judged(page, locked):
    assert {"Heading", "Sensor yaw rate", "Engine speed"} <= set(opened(page, locked.report))
    conditions = page.locator(".conditions").inner_text()
    assert all(word in conditions for word in ("none", "1,500 kg", "gear 3", "wet"))
    finding = locked.summary.findings[0]
    shapes = page.evaluate(LAYOUTS)[0]["shapes"]
    assert (finding.start_s, finding.end_s) in [(shape["x0"], shape["x1"]) for shape in shapes]


def test_a_zoom_rescales_y_and_one_cursor_reads_every_chart(page, locked):
    opened(page, locked.report)
    page.get_by_text("Wheel slip").scroll_into_view_if_needed()
    page.evaluate("zoomTo([0.1, 0.3])")
    speeds, slips, *_ = page.evaluate(LAYOUTS)
    assert slips["xaxis"]["range"] == [0.1, 0.3]
    assert 55 < speeds["yaxis"]["range"][0] < speeds["yaxis"]["range"][1] < 65
    chart = page.locator(".chart").nth(1)
    chart.hover()
    (time,) = set(page.locator(".cursor").all_inner_texts())
    value, unit = page.locator(".legend").first.locator("output").nth(4).inner_text().split()
    true_kph = 3.6 * locked.record["vx_mps"][round(1000 * float(time.removesuffix(" s")))]
    assert (float(value), unit) == (pytest.approx(true_kph, abs=0.02), "km/h")
    chart.dblclick()
    page.wait_for_function(f"{LAYOUTS}[0].yaxis.range[0] < 1")


def test_a_page_fits_a_phone_and_a_sheet_of_paper(page, locked):
    page.set_viewport_size({"width": 390, "height": 800})
    opened(page, locked.report)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.evaluate(f"""addEventListener("beforeprint", () => {{
        window.printed = [{LAYOUTS}.map(layout => layout.width), document.querySelector("details").open];
    }})""")
    page.pdf(format="A4")
    widths_px, is_unfolded = page.evaluate("window.printed")
    assert is_unfolded and all(600 < width <= (210 - 24) / 25.4 * 96 for width in widths_px)
    assert not page.evaluate("document.querySelector('details').open")


def test_a_report_from_a_wire_names_its_adapter_and_shows_its_timing(page, locked, tmp_path):
    rig = {"clock": "realtime", "controller": "external", "interface": "slcan", "channel": "COM3"}
    write_run(tmp_path / "run", stop_summary(config=locked.summary.config | {"rig": rig}))
    assert {"Jitter histogram", "Peaks of latency and command age"} <= set(
        opened(page, tmp_path / "run/report.html")
    )
    text = page.locator("main").inner_text()
    assert "external, in real time on slcan COM3" in text and "Bus load, calculated" in text


def test_a_value_that_was_never_measured_is_no_failure(page, tmp_path):
    opened(page, hil.run(clock="lockstep", set={"duration_s": 1}, out=tmp_path / "run").report)
    row = page.locator("tr", has_text="braking_efficiency").first.inner_text()
    assert "not measured" in row and "FAIL" not in row and "wastes" not in row


def test_the_sine_series_has_its_limits_and_explains_a_displacement_without_one(page, tmp_path, monkeypatch):
    monkeypatch.setattr("hil.scenarios.series.sine_amplitudes_deg", lambda a_deg: [1.5 * a_deg, 6 * a_deg])
    result = hil.run("fmvss126", clock="lockstep", out=tmp_path / "run")
    assert {"Lateral displacement, by amplitude", "Yaw rate in all runs"} <= set(opened(page, result.report))
    small, large = (run.summary.metrics["lateral_displacement_m"] for run in result.summary.runs[6:8])
    table = page.locator("table.dense").first.inner_text()
    assert all(text in table for text in ("≤ 35 %", "≥ 1.83 m", f"({small:.2f} m)", f"\t{large:.2f} m"))


def test_a_failed_sine_series_fits_a_phone_and_a_sheet_of_paper(page, tmp_path, monkeypatch):
    monkeypatch.setattr("hil.scenarios.series.sine_amplitudes_deg", lambda a_deg: [1.5 * a_deg, 270])
    result = hil.run("fmvss126", clock="lockstep", controller="none", out=tmp_path / "run")
    assert result.verdict == "fail"
    opened(page, result.report)
    for media, width_px in (("screen", 390), ("print", 703)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width_px, "height": 800})
        tables = [table.bounding_box() for table in page.locator("table.dense").all()]
        assert all(box["x"] + box["width"] <= width_px for box in tables)
        assert tables[0]["y"] + tables[0]["height"] <= tables[1]["y"]
        assert page.evaluate("document.documentElement.scrollWidth") <= width_px


def test_a_missed_margin_to_the_boundary_is_drawn(page, tmp_path):
    result = hil.run("split-friction", clock="lockstep", controller="none", out=tmp_path / "run")
    chart = page.locator(".chart").nth(opened(page, result.report).index("Boundary margin"))
    least_m = chart.evaluate("chart => Math.min(...chart._fullData[0].y)")
    assert least_m == pytest.approx(result.metrics["boundary_margin_m"], abs=0.02)


def test_a_comparison_of_suites_starts_with_changed_verdicts_and_states_its_thinning(
    page, tmp_path, monkeypatch
):
    monkeypatch.setattr("hil.reports.compare.POINTS_PER_PAGE", 30_000)
    for suite, distances_m in {"old": (50, 50), "new one": (51, 60)}.items():
        folder = tmp_path / suite
        runs = [
            ChildRun(folder=name, summary=write_run(folder / name, stop_summary(distance_m), suite=folder))
            for name, distance_m in zip(("same", "broken"), distances_m, strict=True)
        ]
        finish_runs(folder, suite_summary("all", runs))
    hil.compare(tmp_path / "old", tmp_path / "new one", out=tmp_path / "both.html")
    opened(page, tmp_path / "both.html")
    assert page.locator("section").first.locator("td").first.inner_text() == "broken"
    page.wait_for_function("!document.querySelector('.drawn-ahead .chart:not(.drawn)')")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert not page.locator("details:not([open])").count()
    assert page.locator("details .chart.drawn").first.is_visible()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.locator("summary", has_text="broken").click()
    assert "Slip RR" in drawn_charts(page)
    assert "thinned" in page.locator("details[open]").last.inner_text()
    assert "hil compare" in page.locator("details").last.text_content()


def test_the_page_reads_back_what_was_packed(page, locked):
    opened(page, locked.report)
    rng = np.random.default_rng(0)
    for values in (
        rng.normal(0, 1e-3, 99),
        np.array([np.nan, 3e6, 7, np.nan, -1]),
        np.full(3, 88.5),
        np.zeros(0),
    ):
        back = np.array(
            page.evaluate("data => unpacked(data).then(Array.from.bind(Array))", packed(values)), float
        )
        assert back == pytest.approx(
            values, abs=min(np.ptp(np.nan_to_num([*values, 0])) / 4000, 0.5), nan_ok=True
        )


def test_a_printed_command_keeps_its_words(monkeypatch, tmp_path):
    words = ["hil", "my sweep", "a&b", "it's", "C:\\runs\\a b\\", "plain.toml"]
    monkeypatch.setattr(sys, "platform", "linux")
    assert shlex.split(command_line([*words, type(tmp_path)("-x")])) == [*words, "./-x"]
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line(words) == 'hil "my sweep" "a&b" "it\'s" "C:\\runs\\a b\\\\" plain.toml'
