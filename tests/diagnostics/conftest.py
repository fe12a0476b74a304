from pathlib import Path

import pytest
from xcp_ecu import A2L

from hil.diagnostics.a2l import A2l


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def a2l_with():
    """The invented ECU's file, with one text replaced."""

    def written(old="", new="", encoding="utf-8"):
        assert old in A2L
        Path("ecu.a2l").write_text(A2L.replace(old, new, 1), encoding)
        return A2l(Path("ecu.a2l"))

    return written
