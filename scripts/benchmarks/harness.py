"""What a benchmark is, and how it is measured. `python scripts/benchmarks/all.py` runs them."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Case:
    """One piece of work beside its peer, or beside a stated baseline.

    `target` is the least acceptable ratio of the peer's time to ours. Where the peer is too slow
    to do all the work, it does a part and `peer_scale` multiplies its time.
    """

    name: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    target: float | None = None
    peer_scale: float = 1.0


@dataclass(frozen=True)
class Command:
    """A Python process, run in an empty folder. Calling it returns its peak memory in bytes."""

    arguments: tuple[str, ...]

    def __call__(self) -> int:
        # A small launcher reads the peak, since a forked child inherits its parent's.
        launcher = (
            "import resource, subprocess, sys;"
            "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        with tempfile.TemporaryDirectory() as folder:
            words = [sys.executable, "-S", "-c", launcher, sys.executable, *self.arguments]
            done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return int(done.stdout) * (1 if sys.platform == "darwin" else 1024)


def script(name: str, *arguments: object) -> Command:
    """One of the commands, such as `script("sweep", "-m")`."""
    return Command((str(SCRIPTS / f"{name}.py"), *map(str, arguments)))


BARE_IMPORT = Command(("-c", "import xarray, hydra, scipy.linalg, matplotlib.pyplot"))


def seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The best wall time of as many runs as fit in `budget` seconds, and of one at least."""
    times: list[float] = []
    while sum(times) < budget and len(times) < 200:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(work: Callable[[], object]) -> int:
    """A command's peak resident memory, or what a function allocates beyond its inputs."""
    if isinstance(work, Command):
        return work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
