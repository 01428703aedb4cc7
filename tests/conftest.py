import gc
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gramc.compiler import targets

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# As in gramc/__main__.py: rescanning grammars for cycles takes a fifth of the time to make plans.
gc.set_threshold(1_000_000)

ROOT = Path(__file__).parent.parent


def require(found, reason):
    """Skip without a peer or its data, unless $GRAMC_TEST_ALL says that they must be there."""
    if not found:
        (pytest.fail if os.environ.get("GRAMC_TEST_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all workers of this test run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def _kernel_cache(run_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAMC_CACHE", os.environ.get("GRAMC_CACHE", str(run_folder / "cache")))
        yield


@pytest.fixture(scope="session")
def rfam(tmp_path_factory):
    """Rfam's seeds/, models/, large/ and paper/, unpacked from $GRAMC_DATA."""
    data = Path(os.environ.get("GRAMC_DATA", ROOT.parent / "shared" / "data"))
    require((data / "rfam-seeds.tar.xz").exists(), "needs the Rfam archives in $GRAMC_DATA")
    folder = tmp_path_factory.mktemp("rfam")
    for name in ("rfam-seeds", "rfam-models", "rrna-models", "paper/models"):
        with tarfile.open(data / f"{name}.tar.xz") as archive:
            archive.extractall(folder / Path(name).parent, filter="data")
    shutil.copy(data / "paper" / "consensus.tsv", folder / "paper")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def infernal():
    """The folder of Infernal's example files; its programs are on the path."""
    examples = Path("/usr/share/doc/infernal/examples/testsuite")
    require(shutil.which("cmalign") and examples.is_dir(), "needs Debian's infernal package")
    return examples


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(params=["scalar", "portable", "avx2", "avx512", "zen5"])
def instructions(request):
    if request.param not in targets.instruction_sets():
        pytest.skip(f"this machine cannot run {request.param}")
    return request.param
