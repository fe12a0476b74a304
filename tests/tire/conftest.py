import pytest

from hil import load_tire


@pytest.fixture(scope="session")
def corpus_tire(corpus):
    return lambda name, **changes: load_tire(corpus / "tires" / f"{name}.tir", **changes)
