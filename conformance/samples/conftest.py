"""Checks on other people's feeds, which are not in the project. FLOTILLA_SAMPLES names their folder."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def binary() -> Path:
    return Path(os.environ["FLOTILLA_BIN"])
