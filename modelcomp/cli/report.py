"""The `modelcomp-report` command, and the summary that every run prints."""

import argparse
import textwrap
from pathlib import Path

from modelcomp.cli.errors import plain_errors

_ROWS = 8


def publish(path: Path) -> None:
    """Write the report of the results stored at `path`, and print its summary."""
    from modelcomp.io.store import RESULTS, open_results
    from modelcomp.report.render import failures, write_report

    results = open_results(path)
    folder = path if path.is_dir() else path.parent
    page = write_report(results, folder)
    if page.ranking:
        print(f"\n{page.ranking.as_text(_ROWS)}\n")
    lines = [*page.conclusion, *(f"Warning: {text}" for text in page.warnings)]
    for line in [*lines, *(f"Failed: {text}" for text in failures(results))]:
        print(textwrap.fill(line, 100, subsequent_indent="  ", break_on_hyphens=False))
    print(f"\nReport:  {folder / 'report.html'}")
    print(f"Results: {folder / RESULTS if path.is_dir() else path}")


@plain_errors()
def main() -> None:
    parser = argparse.ArgumentParser(
        description="Rebuild a run's report, figures and tables from its stored results alone."
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that holds results.nc")
    publish(parser.parse_args().folder.expanduser())
