"""The `modelcomp-complete` command: fill the gaps of broken outlines."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from modelcomp.cli.errors import plain_errors
from modelcomp.core.errors import InputError

if TYPE_CHECKING:
    from modelcomp.io.broken import Entry
    from modelcomp.shapes import MenderFit

_REFERENCE_POINTS = 512
_ROWS = 8


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _option(text: str) -> tuple[str, Any]:
    """A reader option, written as it is for a sweep, with or without `data.`."""
    key, equals, value = text.removeprefix("data.").partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write KEY=VALUE, as in x=easting, not '{text}'")
    if value.startswith("[") and value.endswith("]"):
        return key, [part.strip() for part in value[1:-1].split(",") if part]
    return key, int(value) if value.isdecimal() else value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Complete broken outlines, and give intervals for their areas and perimeters.",
        epilog="Exit status: 0 if all went well, 1 if any outline was skipped, 2 if nothing ran.",
    )
    add = parser.add_argument
    add("broken", nargs="+", type=_path, metavar="BROKEN", help="files or folders of open curves")
    add("--out", required=True, type=_path, metavar="DIR", help="where the results go")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--like", type=_path, metavar="REFERENCE", help="whole outlines (default: the animals)")
    source("--model", type=_path, metavar="FILE", help="use a saved model instead of learning one")
    add("--save-model", type=_path, metavar="FILE", help="keep the model for later runs")
    add("--level", type=float, default=0.9, help="the probability of intervals (default: 0.9)")
    add("--no-pictures", action="store_true", help="write only the tables, which is much faster")
    add("--no-jumps", action="store_true", help="never take a long step in a curve for a gap")
    pairs: dict[str, Any] = {"action": "append", "default": [], "metavar": "KEY=VALUE"}
    add("--read", type=_option, help="an option for reading BROKEN, such as x=easting", **pairs)
    add("--read-like", type=_option, help="an option for reading REFERENCE", **pairs)
    return parser


def _model(arguments: argparse.Namespace) -> "MenderFit":
    from modelcomp.data import ANIMALS
    from modelcomp.io.menders import load_mender, save_mender
    from modelcomp.io.outlines import read_outlines
    from modelcomp.shapes import Mender

    if arguments.model:
        fit = load_mender(arguments.model)
    else:
        options = {"size": _REFERENCE_POINTS, **dict(arguments.read_like)}
        reference = read_outlines(arguments.like or ANIMALS, **options)
        source = arguments.like or "the shipped animals"
        print(f"Learning from {source}: {len(reference):,} outlines", flush=True)
        fit = Mender().fit(reference.points)
    print(f"Model: {fit.verdict}.")
    if arguments.save_model:
        save_mender(fit, arguments.save_model)
    return fit


def _prepare(arguments: argparse.Namespace) -> list["Entry"]:
    """Read the outlines, and refuse a run that cannot finish or that would destroy an input."""
    from modelcomp.io.broken import SUMMARY, input_files, read_broken, require_apart
    from modelcomp.shapes.mending.mender import require_level

    require_level(arguments.level)
    out, options = arguments.out, dict(arguments.read)
    if any(place.is_file() for place in (out, *out.parents)):
        raise InputError(f"--out must be a folder, and {out} is a file or lies under one.")
    files = input_files(arguments.broken, out, options.get("pattern"))
    entries = read_broken(files, not arguments.no_jumps, **options)
    suffixes = ["csv"] if arguments.no_pictures else ["csv", "png"]
    outputs = [out / f"{e.name}.{suffix}" for e in entries if e.outline for suffix in suffixes]
    outputs.append(out / f"{SUMMARY}.csv")
    if saved := arguments.save_model:
        if saved.resolve() in {path.resolve() for path in (out, *outputs)}:
            raise InputError(f"--save-model {saved} is also the name of a result.")
        outputs.append(saved)
    require_apart(outputs, [*files, *filter(None, [arguments.like, arguments.model])])
    out.mkdir(parents=True, exist_ok=True)
    return entries


def _complete(arguments: argparse.Namespace, entries: list["Entry"]) -> list[dict[str, Any]]:
    """Write the files of each outline. Returns the rows of the summary."""
    from tqdm import tqdm

    from modelcomp.io.broken import save_mended
    from modelcomp.report.mending import measurements, save_picture
    from modelcomp.shapes import Mended

    outlines = [entry.outline for entry in entries if entry.outline]
    named = arguments.save_model or arguments.like or arguments.model
    if named or any(outline.gaps for outline in outlines):
        results = _model(arguments).mend_all(outlines, arguments.level)
    else:
        results = (Mended.of(outline, {}, arguments.level) for outline in outlines)
    rows = []
    for entry in tqdm(entries, "Completing", unit="outline", delay=1, leave=False, disable=None):
        mended = next(results) if entry.outline else None
        status, note = "skipped", entry.problem
        if mended:
            status, note = "completed" if mended.plausible else "closed", "; ".join(mended.notes)
            save_mended(mended, arguments.out / f"{entry.name}.csv")
            if not arguments.no_pictures:
                save_picture(mended, arguments.out / f"{entry.name}.png", entry.y_down)
        place = {"note": note, "source": str(entry.source)}
        rows.append({"name": entry.name, "status": status, **measurements(mended), **place})
    return rows


def _summarise(rows: list[dict[str, Any]], out: Path) -> None:
    from modelcomp.io.broken import SUMMARY
    from modelcomp.io.store import save_text
    from modelcomp.report.mending import summary_table

    table, brief = summary_table(rows)
    save_text(table.as_csv(), out / f"{SUMMARY}.csv")
    if len(brief.frame):
        print(f"\n{brief.as_text(_ROWS)}\n")
    notes = [f"{r['name']}: {r['note']}" for r in rows if r["note"] and r["status"] != "skipped"]
    for note in notes[:_ROWS]:
        print(f"Note: {note}.")
    if len(notes) > _ROWS:
        print(f"The summary has {len(notes) - _ROWS:,} more notes.")
    counts = table.frame["status"].value_counts()
    print(", ".join(f"{count:,} {status}" for status, count in counts.items()) + ".")
    print(f"Summary: {out / SUMMARY}.csv")


@plain_errors()
def main() -> None:
    arguments = _parser().parse_intermixed_args()
    entries = _prepare(arguments)
    skipped = [entry.problem for entry in entries if not entry.outline]
    for problem in skipped:
        print(f"Skipped: {problem}", file=sys.stderr)
    if any(" data." in problem for problem in skipped):
        print("Give such settings after --read, as in --read data.x=COLUMN.", file=sys.stderr)
    with threadpool_limits(1):  # the matrices are small, and more threads only wait
        rows = _complete(arguments, entries)
    _summarise(rows, arguments.out)
    sys.exit(1 if skipped else 0)
