"""All subsets, beside R's BayesFactor if `Rscript` is on the PATH and has it."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from estimates import table
from harness import BARE_IMPORT, Case, script

import modelcomp as mc

ROWS = 200
_PEER_PREDICTORS = 8
# One process answers each line with a comparison, so that R's start-up is not timed.
_R = """
suppressMessages(library(BayesFactor)); rows <- read.csv(commandArgs(TRUE)[1]); cat("ready\\n")
asked <- file("stdin", "r")
while (length(readLines(asked, 1))) {
  regressionBF(y ~ ., rows, rscaleCont = 1, progress = FALSE); cat("done\\n"); flush(stdout())
}
"""


def _save(path: Path, predictors: int) -> Path:
    header = ",".join([*(f"x{i}" for i in range(predictors)), "y"])
    np.savetxt(
        path, np.column_stack(table(ROWS, predictors)), "%.8g", ",", header=header, comments=""
    )
    return path


def _ours(predictors: int) -> Callable[[], object]:
    x, y = table(ROWS, predictors)
    return lambda: mc.compare_subsets(x, y)


def _beside_r(folder: Path) -> Iterator[Case]:
    (folder / "peer.R").write_text(_R)
    words = ["Rscript", str(folder / "peer.R"), str(_save(folder / "r.csv", _PEER_PREDICTORS))]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    ) as r:
        if r.stdout.readline().strip() != "ready":
            print("R has no BayesFactor, so its rows are left out.", file=sys.stderr)
            return

        def peer() -> None:
            print(file=r.stdin, flush=True)
            if r.stdout.readline().strip() != "done":
                raise RuntimeError("BayesFactor stopped.")

        for predictors, target in ((_PEER_PREDICTORS, None), (20, 2000)):
            scale = (2**predictors - 1) / (2**_PEER_PREDICTORS - 1)
            name = f"2^{predictors} subsets"
            yield Case(name, _ours(predictors), "BayesFactor", peer, target, scale)


def cases() -> Iterator[Case]:
    x, y = table(ROWS, 10)

    def one_by_one() -> None:
        for size in range(1, 11):
            np.linalg.lstsq(x[:, :size], y)

    loop = "NumPy's lstsq for each, with no evidence"
    for predictors in (15, 20, 25):
        scale = 2**predictors / 10
        yield Case(f"2^{predictors} subsets", _ours(predictors), loop, one_by_one, None, scale)
    yield Case("40 predictors, sampled", _ours(40), "our enumeration of 22", _ours(22))
    with tempfile.TemporaryDirectory() as name:
        if shutil.which("Rscript"):
            yield from _beside_r(Path(name))
        else:
            print(
                "Rscript is not on the PATH, so BayesFactor's rows are left out.", file=sys.stderr
            )
        for predictors in (9, 25):
            path = _save(Path(name) / f"{predictors}.csv", predictors)
            command = script("sweep", "-m", "experiment=subsets", f"data.path={path}")
            title = f"sweep of 2^{predictors} subsets"
            yield Case(title, command, "bare import", BARE_IMPORT)
