"""Run benchmark suites, or render their stored results."""

import argparse
import sys
from pathlib import Path

from bench import harness, report
from bench.suites import CV_TABLE, PATH_TABLE, SUITES
from bench.workloads import ROOT, WORKLOADS

CHART = {
    "Fastest peer's time over lambdapath's": PATH_TABLE,
    "cv.glmnet's time over lambdapath's": CV_TABLE,
}


def _parser():
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument(
        "suite",
        help=f"any of {', '.join(SUITES)}, joined by commas; `all`; or `report`, which runs "
        "nothing and writes report.md and speed.png from the stored results",
    )
    parser.add_argument("workloads", nargs="*", help="run only these rows of the suites")
    parser.add_argument(
        "--alone", action="store_true", help="time lambdapath only, against stored peer times"
    )
    parser.add_argument(
        "--rounds", type=int, default=1, help="take turns so often, and keep the best times"
    )
    parser.add_argument(
        "--results", type=Path, default=ROOT / "build" / "bench", help="default: build/bench"
    )
    return parser


def _tables(arguments, parser):
    names = SUITES if arguments.suite in ("all", "report") else arguments.suite.split(",")
    if unknown := set(names) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    tables = [table for name in names for table in SUITES[name]]
    rows = dict.fromkeys(name for table in tables for name in table.workloads)
    if unknown := set(arguments.workloads) - set(rows):
        parser.error(f"no workload {', '.join(unknown)} here; choose from {', '.join(rows)}")
    return [table.only(arguments.workloads or WORKLOADS) for table in tables]


def _write_report(tables, folder):
    results = harness.read_results(folder)
    if not results:
        sys.exit(f"There are no results in {folder}. Run a suite first.")
    (folder / "report.md").write_text(report.markdown(tables, results), encoding="utf-8")
    print(folder / "report.md")
    if report.chart(CHART, results, folder / "speed.png"):
        print(folder / "speed.png")


def main(argv=None):
    """Return 1 if lambdapath failed, ran out of time or missed its certificate in any case."""
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    tables = _tables(arguments, parser)
    if arguments.suite == "report":
        _write_report(tables, arguments.results)
        return 0
    cases = [case for table in tables for name in table.workloads for case in table.row(name)]
    cases = [case for case in cases if case.is_ours or not arguments.alone]
    faults = []
    for case, record in harness.run(cases, arguments.results, arguments.rounds):
        line = report.summary(case, record)
        print(line, file=sys.stderr, flush=True)
        unfinished = "failed" in record or "timed_out" in record
        if case.is_ours and (unfinished or not record.get("certified", True)):
            faults.append(line)
    print(report.markdown(tables, harness.read_results(arguments.results)))
    for line in faults:
        print("FAULT", line, file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
