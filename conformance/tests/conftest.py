import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.hosted import Hosted, host
from support.minio import MinIO
from support.product import Product, one_channel, served
from support.s3 import Client
from support.seaweedfs import seaweedfs


@pytest.fixture(scope="session")
def binary() -> Path:
    if "FLOTILLA_BIN" not in os.environ:
        pytest.fail("FLOTILLA_BIN is not set; start the suite with conformance/run")
    return Path(os.environ["FLOTILLA_BIN"])


@pytest.fixture(scope="session")
def updaters() -> Path:
    if "FLOTILLA_UPDATERS" not in os.environ:
        pytest.fail("FLOTILLA_UPDATERS is not set; start the suite with conformance/run")
    return Path(os.environ["FLOTILLA_UPDATERS"])


@pytest.fixture
def product(binary: Path, tmp_path: Path) -> Iterator[Product]:
    with served(binary, tmp_path / "product") as product:
        yield product


@pytest.fixture(scope="session")
def s3(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Client]:
    """The root user of a MinIO that tests share, each with buckets of its own."""
    folder = tmp_path_factory.mktemp("minio")
    with MinIO(folder) as minio:
        yield minio.root
    shutil.rmtree(folder / "data")


@pytest.fixture(scope="session")
def other_s3(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Client]:
    """The same, of a SeaweedFS."""
    folder = tmp_path_factory.mktemp("seaweedfs")
    with seaweedfs(folder) as root:
        yield root
    shutil.rmtree(folder / "data")


@pytest.fixture(params=["minio", "seaweedfs"])
def each_s3(request: pytest.FixtureRequest) -> Client:
    client: Client = request.getfixturevalue("s3" if request.param == "minio" else "other_s3")
    return client


@pytest.fixture
def hosting(binary: Path, tmp_path: Path, s3: Client) -> Callable[..., Hosted]:
    """Makes a product on MinIO, given the kind of each component."""
    return lambda **kinds: host(binary, tmp_path / "product", s3, one_channel(**kinds))


@pytest.fixture
def hosted(hosting: Callable[..., Hosted]) -> Hosted:
    return hosting(app="app")
