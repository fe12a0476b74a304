import signal
from pathlib import Path

import pytest

# A shell's background job ignores Ctrl-C and hands that down, but tests send it to the processes they start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpus():
    """Other people's DBC files, tire files and logs, which are kept outside the project."""
    folder = Path(__file__).parents[2] / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip(f"the corpus of third-party files is not at {folder}")
    return folder
