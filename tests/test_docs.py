"""Runs the manual. Each page's fenced blocks run in order, in a fresh starter folder.

| A block | Is |
|---|---|
| whose first line is `# NAME.EXT` | written to that file |
| `sh`, `python` | run. A command must succeed, unless its comment says `exit status N`. |
| `sh TAG`, for a tag in `NOT_RUN` | only parsed |
| `text`, `json` | output or a formula |
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import typer
from bus_ends import message
from fmu_samples import compile_library, write_fmu
from markdown_it import MarkdownIt
from tire_samples import noisy, sweeps
from typer.testing import CliRunner

import hil
from hil.cli import app
from hil.cli.init import init
from hil.realtime.budget import invalid_only_for_timing

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
REAL_TIME = {"README", "connect-your-ecu", "run-in-ci", "timing"}
NEEDS_CC = {"calibrate-an-ecu", "connect-your-ecu", "controllers", "firmware", "fmi", "scripts"}
NOT_RUN = {
    "setup": "installs something",
    "hardware": "needs an adapter, a tuned host, a cluster or other people's logs",
    "browser": "waits for a person",
    "benchmark": "takes minutes",
}
BENCHMARK_HELPERS = {"baseline_sender.py", "mutant.py", "wire.py", "yardstick.py"}
COMMAND = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def blocks(page):
    return [token for token in tokens(page) if token.type in ("fence", "code_block")]


def file_named_by(block):
    return (named := re.match(r"# ([\w-]+\.\w+)\n", block.content)) and named[1]


def bring_a_dbc():
    signal = '{} : {}|{}@1+ ({},0) [0|0] "{}"'.format
    imu = [signal("CRC", 0, 8, 1, ""), signal("ALIVE", 8, 4, 1, ""), signal("YAW", 16, 16, 0.01, "")]
    imu += [signal("YAW_SIGN", 32, 1, 1, ""), signal("YAW_QUALITY", 33, 2, 1, "")]
    Path("car.dbc").write_text(
        message("WHEELS", 1, 2, signal("SPEED_FL", 0, 16, 0.01, "km/h"))
        + message("IMU", 2, 8, *imu)
        + message("BRAKE_CMD", 3, 2, signal("P_FL", 0, 16, 0.01, "bar"))
        + message("GATEWAY", 4, 1, signal("AWAKE", 0, 1, 1, ""))
        + 'VAL_ 2 YAW_QUALITY 0 "INIT" 1 "OK";\n'
    )


def bring_a_tire():
    rows = noisy(sweeps(hil.convert_tire("default", out="mine.tir").tire, [0.5, 1, 1.5], count=41))
    table = np.column_stack([rows.Fz, rows.kappa, rows.alpha, rows.Fx, rows.Fy])
    np.savetxt("rig.csv", table, delimiter=",", header="Fz,kappa,alpha,Fx,Fy", comments="")


def bring_an_fmu():
    write_fmu(Path("my_abs.fmu"), compile_library(Path.cwd(), 2).read_bytes())


READERS_OWN_FILES = {"signal-maps": bring_a_dbc, "tires": bring_a_tire, "fmi": bring_an_fmu}


def run_commands(script):
    """Plain `hil` commands run in this process, which saves their imports."""
    lines = script.splitlines()
    if not all(line.startswith("hil ") and "$" not in line for line in lines):
        return run_in_a_shell(script)
    for line in lines:
        done = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
        expected = re.search(r"#.*exit status (\d)", line)
        assert done.exit_code == (int(expected[1]) if expected else 0), f"{line}\n{done.output}"
    return None


def run_in_a_shell(script):
    if os.name != "posix":
        pytest.skip("needs a POSIX shell")
    env = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    shell = subprocess.Popen(["sh", "-ec", script], env=env, start_new_session=True)
    try:
        if status := shell.wait(timeout=300):  # no test depends on how quiet its host is
            runs = [hil.open_run(path.parent).summary for path in Path("runs").glob("*/summary.json")]
            assert status == 3 and any(map(invalid_only_for_timing, runs)), script
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)  # whatever it left in the background


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.realtime] * (page.stem in REAL_TIME))
        for page in PAGES
        if any(block.info in ("sh", "python") for block in blocks(page))
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if page.stem in NEEDS_CC and not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    if page.stem not in REAL_TIME:
        monkeypatch.setattr(
            "hil.api.rig_core.RealTime", lambda *_: pytest.fail("this page belongs in REAL_TIME")
        )
    monkeypatch.chdir(tmp_path)
    init(tmp_path)
    READERS_OWN_FILES.get(page.stem, lambda: None)()
    names = {}
    for block in blocks(page):
        if name := file_named_by(block):
            Path(name).write_text(block.content.partition("\n")[2], encoding="utf-8")
        elif block.info == "sh":
            run_commands(block.content)
        elif block.info == "python":
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)


def test_the_starters_workflow_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init(tmp_path)
    (step,) = re.findall(r"run: (hil .*)", Path(".github/workflows/brakes.yml").read_text())
    run_commands(step)
    assert Path("runs/suite/junit.xml").exists()


@each_page
def test_no_example_goes_unchecked(page):
    for block in blocks(page):
        language, _, tag = block.info.partition(" ")
        where = f"{page.name}, line {block.map[0] + 1}"
        if name := file_named_by(block):
            assert any(name in other.content for other in blocks(page) if other is not block), where
        elif tag:
            assert tag in NOT_RUN, where
            for line in re.findall(r"^(?:\./dev )?hil (.*)", block.content, re.MULTILINE):
                command, *words = shlex.split(line, comments=True)
                COMMAND.commands[command].make_context(command, words)
        elif language in ("text", "json"):
            assert not re.search(r"^(hil|pip|pytest|python|cc) ", block.content, re.MULTILINE), where
        else:
            assert language in ("sh", "python"), where


@each_page
def test_names_in_the_text_exist(page):
    commands = COMMAND.commands | COMMAND.commands["tire"].commands
    options = {name for command in commands.values() for option in command.params for name in option.opts}
    for code in (token.content for token in inline(page, "code_inline")):
        if named := re.match(r"hil ([\w-]+)", code):
            assert named[1] in {*commands, "--help"}, code
        if code.startswith(("hil ", "--")):
            assert set(re.findall(r"--(?!hil-)[\w-]+", code)) <= {*options, "--help"}, code
        if named := re.match(r"hil\.(\w+)", code):
            assert named[1] in hil.__all__ or __import__(f"hil.{named[1]}"), code
        for path in re.findall(r"\b(?:benchmarks|hil|tests)/[a-z_/]+\.py", code):
            assert (ROOT / path).exists(), code


def anchors(page):
    found = tokens(page)
    titles = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for token in inline(page, "link_open", "image"):
        address = urlsplit(token.attrs.get("href") or token.attrs["src"])
        if not address.scheme:
            yield (page.parent / address.path).resolve() if address.path else page, address.fragment


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target)


def test_the_manual_leaves_nothing_out():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert {*PAGES} - {target for target, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}
    assert [name for name in COMMAND.commands if f"hil {name}" not in manual] == []
    assert [name for name in hil.__all__ if f"hil.{name}" not in manual or not getattr(hil, name)] == []
    scripts = {path.name for path in ROOT.glob("benchmarks/*.py")} - BENCHMARK_HELPERS
    assert [name for name in scripts if name not in manual] == []
