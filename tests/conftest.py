import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's data, which is read in place and not shipped."""
    folder = os.environ.get("MODELCOMP_REFERENCE_DATA")
    if not folder:
        pytest.skip("MODELCOMP_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Run `modelcomp -m WORDS...` in this process. Returns the exit status and the run's folder."""
    from modelcomp.cli.sweep import main

    def run(*words, out=tmp_path / "run"):
        monkeypatch.setattr("sys.argv", ["modelcomp", "-m", *map(str, words), f"out={out}"])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, out

    return run
