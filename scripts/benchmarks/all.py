"""Run the benchmarks (all, or the files named) on one thread, and print a Markdown table."""

import os
import sys
from importlib import import_module
from pathlib import Path

from harness import peak_bytes, seconds


def duration(time: float) -> str:
    return f"{time:,.1f} s" if time >= 1 else f"{time * 1000:.3g} ms"


def main() -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    topics = {file.stem for file in Path(__file__).parent.glob("*.py")} - {"all", "harness"}
    for topic in sys.argv[1:] or sorted(topics):
        print(f"\n### {topic}\n\n| work | time | peak MB | beside | its time | ratio | target |")
        print("|---|--:|--:|---|--:|--:|--:|")
        for case in import_module(topic).cases():
            memory = peak_bytes(case.ours)  # also warms up
            ours, peer = seconds(case.ours), seconds(case.peer) * case.peer_scale
            ratio = peer / ours
            target = "" if case.target is None else f"{case.target:,.4g}"
            if case.target is not None and ratio < case.target:
                target += ", **missed**"
            shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
            cells = (case.name, duration(ours), f"{memory / 1e6:,.0f}", case.peer_name)
            print("|", " | ".join((*cells, duration(peer), shown, target)), "|", flush=True)


if __name__ == "__main__":
    main()
