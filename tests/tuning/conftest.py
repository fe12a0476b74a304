import csv

import pytest


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows():
    def read(table):
        with open(table, encoding="utf-8") as file:  # noqa: PTH123
            return list(csv.DictReader(file))

    return read
