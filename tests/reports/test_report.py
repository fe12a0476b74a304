from xml.etree import ElementTree

import numpy as np
import pytest
from report_pages import drawn_charts
from synthetic_runs import stop_rows, stop_summary, write_run

import hil
from hil.quantities import CHANNELS
from hil.recording.folder import write_summary
from hil.recording.record import Record
from hil.recording.summary import ChildRun, Event, Summary
from hil.reports import formatting
from hil.reports.compare import compare, write_comparison
from hil.reports.overview import finish_runs, suite_summary
from hil.reports.report import write_report
from hil.reports.terminal import print_summary
from hil.reports.thinning import thin

ODD_NAME = "</script><i id=odd>'a' & \"b\" [bold] \x1b[2J"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    odd = stop_summary(
        scenario=ODD_NAME, title=ODD_NAME, cones=[(5, 2)], events=[Event(time_s=1, text=ODD_NAME)]
    )
    summaries = {"short": stop_summary(), "long #2": stop_summary(60), "odd": odd.invalidated(ODD_NAME)}
    runs = [
        ChildRun(folder=name, summary=write_run(folder / name, s, suite=folder))
        for name, s in summaries.items()
    ]
    summary = suite_summary("all", runs)
    finish_runs(folder, summary)
    return folder, summary


@pytest.mark.parametrize("seed", range(5))
def test_thinning_keeps_every_peak_at_its_time(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(1000, 60_000))
    values = np.where(rng.random(rows) < 0.3, np.nan, rng.normal(size=rows))
    ticks = np.arange(rows, dtype=float)
    thinned = thin(Record.of({"time_s": ticks, "x_m": ticks, "y_m": values}), ["y_m"], 300)
    time_s, kept = thinned.curves["y_m"]
    assert len(kept) <= 302
    assert np.array_equal(kept, values[time_s.astype(int)], equal_nan=True)
    assert {np.nanargmin(values), np.nanargmax(values)} <= set(time_s)
    assert thinned.path[0][[0, -1]].tolist() == [0, rows - 1]


def test_the_report_of_a_long_run_is_small_and_shows_its_worst_tick(tmp_path):
    noise = np.random.default_rng(0).random(600_000)
    late = noise.copy()
    late[456_789] = 7654
    record = Record.of(
        dict.fromkeys(CHANNELS, noise) | {"time_s": np.arange(len(noise)) / 1000, "send_late_us": late}
    )
    timing = {"ticks": record.rows, "send_late_us": {"p50": 1, "p99": 1, "p99_9": 1, "max": 7654}}
    write_report(tmp_path, stop_summary(timing=timing, plots=[list(CHANNELS)[:40]]), record)
    assert (tmp_path / "report.html").stat().st_size < 10e6
    assert "send lateness 7,654 µs at 456.789 s" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_report_alone_draws_its_charts_offline_and_zooms_them_together(page, tmp_path):
    write_run(tmp_path / "run", stop_summary(plots=[["load_fl_n", "load_fr_n", "roll_rad"]]))
    page.goto((tmp_path / "run" / "report.html").rename(tmp_path / "mailed.html").as_uri())
    expected = {"Wheel speeds and forward speed", "Wheel slip", "Brake pressures", "Path from above"}
    assert expected | {"Jitter histogram", "Jitter over time", "Load, Roll"} <= set(drawn_charts(page))
    first_values = page.evaluate("document.querySelector('.chart')._fullData.map(trace => trace.y[0])")
    assert first_values[0] == pytest.approx(27.8 * 3.6 * 0.9, abs=0.01)
    assert first_values[4] == pytest.approx(27.8 * 3.6, abs=0.01)
    assert page.evaluate("document.querySelector('.chart').calcdata[0].at(-1).x") == pytest.approx(1.499)
    page.evaluate(
        "Plotly.relayout(document.querySelector('.chart'), {'xaxis.range': [0.5, 1]}).then(() => 0)"
    )
    page.wait_for_function("document.querySelectorAll('.chart')[2].layout.xaxis.range[0] == 0.5")


def test_the_overview_links_runs_that_share_one_script_and_names_stay_text(page, suite):
    folder, _ = suite
    assert max(path.stat().st_size for path in folder.rglob("*.html")) < 1e6
    for name in ("long #2", "odd"):
        page.goto((folder / "report.html").as_uri())
        assert page.locator("#odd").count() == 0
        page.get_by_role("link", name=name).click()
        page.wait_for_url("**/*/report.html")
        assert "Wheel slip" in drawn_charts(page)
        assert page.locator("nav a").evaluate("link => link.href") == (folder / "report.html").as_uri()
    assert ODD_NAME in page.locator("h1").text_content()
    assert page.locator("#odd").count() == 0


def test_a_comparison_overlays_its_runs(page, suite, tmp_path):
    gentle = tmp_path / "<i>gentle"
    write_run(gentle, stop_summary(60), stop_rows(0, 1500, deceleration_mps2=4))
    page.goto(write_comparison(compare(suite[0] / "short", gentle), tmp_path / "both.html").as_uri())
    assert drawn_charts(page)[0] == "Speed"
    assert page.locator(".legend").first.locator(".name").all_text_contents() == ["short", "<i>gentle"]
    last_speeds = page.evaluate("document.querySelector('.chart')._fullData.map(trace => trace.y.at(-1))")
    assert last_speeds == pytest.approx([(27.8 - 8 * 1.499) * 3.6, (27.8 - 4 * 1.499) * 3.6], abs=0.01)


def test_junit_tells_failed_from_invalid(suite):
    (element,) = ElementTree.parse(suite[0] / "junit.xml").getroot()
    assert [element.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    short, long, odd = element
    assert [child.tag for child in short] == ["system-out"]
    assert long.find("failure").get("message") == "Stops short: 60 m, limit ≤ 55 m"
    assert odd.find("error").text == ODD_NAME.replace("\x1b", "\ufffd")


def test_junit_is_never_green_when_the_whole_is_not(suite, tmp_path):
    series = Summary(scenario="series", verdict="fail", reasons=["Too slow."], runs=suite[1].runs[:1])
    for summary, tag in [(series, "failure"), (suite_summary("none", []), "error")]:
        finish_runs(tmp_path, summary, log=False)
        assert ElementTree.parse(tmp_path / "junit.xml").find(f".//{tag}").text == summary.reasons[0]


def test_the_terminal_gives_verdict_figures_and_where_to_look(suite, capsys):
    folder, summary = suite
    print_summary(summary.runs[1].summary, folder / "long #2")
    print_summary(summary, folder)
    out = capsys.readouterr().out
    for expected in ["FAIL", "60 m", "≤ 55 m", "p99.9", "1 passed, 1 invalid, 1 failed", "[bold]"]:
        assert expected in out
    assert str(folder / "long #2" / "report.html") in out
    assert "\x1b[2J" not in out
    assert " \n" not in out


def test_the_terminal_puts_the_host_in_words_and_repeats_no_metric_as_a_name(tmp_path, capsys):
    nameless = {"name": "mfdd_mps2", "metric": "mfdd_mps2", "value": 9, "min": 6, "passed": True}
    host = {"realtime_priority": True, "pinned_cpu": 0, "memory_locked": False}
    print_summary(stop_summary(criteria=[nameless], timing={"host": host}), tmp_path)
    out = capsys.readouterr().out
    assert "real-time priority, pinned to CPU 0, memory not locked" in out
    assert " ok" in out and "mfdd_mps2" not in out


@pytest.mark.parametrize(
    ("name", "reads"),
    [
        ("stopping_distance_m", "Stopping distance 1.5 m"),
        ("understeer_deg_per_g", "Understeer 1.5°/g"),
        ("yaw_gain_0_2hz_per_s", "Yaw gain 0.2 Hz 1.5 1/s"),
        ("mfdd_mps2", "MFDD 1.5 m/s²"),
        ("g", "G 1.5"),
    ],
)
def test_a_name_gives_its_caption_and_unit(name, reads):
    assert f"{formatting.caption(name)} {formatting.amount(name, 1.5)}" == reads


def test_a_group_is_told_run_by_run_and_a_judged_series_once(suite, tmp_path):
    group = suite_summary("group", suite[1].runs[:2])
    runs = [
        ChildRun(folder="group", summary=group),
        ChildRun(folder="judged", summary=group.replace(metrics={"k": 1})),
    ]
    finish_runs(tmp_path, suite_summary("all", runs), log=False)
    cases = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")
    assert [case.get("name") for case in cases] == ["group/short", "group/long #2", "judged"]
    assert cases[2].find("failure").text.startswith("long #2: Stops short")


def test_the_overview_of_a_killed_suite_lists_the_runs_so_far(tmp_path):
    write_summary(tmp_path, Summary(scenario="all"))
    write_run(tmp_path / "first", suite=tmp_path)
    assert 'href="./first/report.html"' in hil.report(tmp_path).read_text(encoding="utf-8")
