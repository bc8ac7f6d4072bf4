"""The `modelcomp` command."""

import argparse
import atexit
import gc
import shlex
import sys
from pathlib import Path

from modelcomp.cli.errors import plain_errors

_HELP = """\
examples:
  %(prog)s -m                          shape models on the 350 shipped animals
  %(prog)s -m data.path=masks/         the same on your own outlines
  %(prog)s -m n_train=10,40,175 seed=0,1,2
  %(prog)s -m experiment=regression data.path=flow.csv data.x=year data.y=flow
  %(prog)s -m experiment=regression family=polynomial 'family.degree=[1,2,3]'
  %(prog)s -m experiment=subsets data.path=survey.xlsx data.y=score
  %(prog)s -m hydra/launcher=joblib hydra.launcher.n_jobs=4

common settings:
  experiment=   shapes (default), regression, subsets, lines, clusters, recognition, lecture
  data.path=    a table, or a file or folder of outlines; by default, shipped data
  data.x= data.y= data.sigma=   columns, by name
  family=       the families to compare, separated by commas
  seed=         like any other setting, a list sweeps it and adds a dimension to the results
  out=          the run's folder; the same command with the same out= resumes

A run leaves results.nc, report.html, figures/ and tables/ in its folder.
Exit status: 0 done; 1 done, but some models failed; 2 bad input.
"""


@plain_errors()
def main() -> None:
    parser = argparse.ArgumentParser(
        description="Compare families of Bayesian models on a table or a set of closed outlines.",
        epilog=_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("settings", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep (every run does)")
    parser.add_argument("-c", "--cfg", action="store_true", help="show all settings, and stop")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own conf/ folder")
    arguments = parser.parse_intermixed_args()
    command = shlex.join(["modelcomp", *sys.argv[1:]])

    # Imports and figures make millions of lasting objects, which collecting would scan for nothing.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Imported here so that --help and a mistyped setting answer at once.
    import yaml

    from modelcomp.cli.plan import make_plan

    plan = make_plan(arguments.settings, arguments.config_dir)
    if arguments.cfg:
        jobs = plan.jobs[0]
        shown = jobs[0].settings | {"family": [job.family for job in jobs]}
        print(yaml.safe_dump(shown, sort_keys=False, allow_unicode=True), end="")
        return
    if arguments.config_dir:
        sys.path.append(str(arguments.config_dir.resolve()))

    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before it can be limited)
    from threadpoolctl import threadpool_limits

    from modelcomp.cli.run import sweep

    # The matrices are small: BLAS threads slow them, and would make results depend on the cores.
    with threadpool_limits(1):
        sys.exit(sweep(plan, command, arguments.config_dir))
