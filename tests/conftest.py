import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of larger data sets. A test that asks for it is skipped without it."""
    folder = os.environ.get("STREAMLEARN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("STREAMLEARN_DATA does not name a folder")
    return Path(folder)
