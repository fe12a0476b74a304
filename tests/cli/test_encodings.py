"""On Windows, a pipe or a redirected file has the encoding of the user's country."""

import json
import os
import subprocess
import sys

TITLE = "μ ≤ 0.3 on 雪 🚗"


def hil(folder, *words):
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-m", "hil", *words], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_json_reads_the_same_in_any_encoding(tmp_path):
    said = hil(tmp_path, "run", "--clock=lockstep", "--no-log", "--json", f"--set=title={TITLE}")
    assert json.loads(said.decode("ascii"))["title"] == TITLE


def test_a_name_that_the_encoding_lacks_does_not_end_a_command(tmp_path):
    assert b"Made" in hil(tmp_path, "init", "雪")
