import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.product import Product, served


@pytest.fixture
def product(tmp_path: Path) -> Iterator[Product]:
    if "FLOTILLA_BIN" not in os.environ:
        pytest.fail("FLOTILLA_BIN is not set; start the suite with conformance/run")
    with served(Path(os.environ["FLOTILLA_BIN"]), tmp_path / "product") as product:
        yield product
