"""Fit many random, nasty problems, and check each outcome with the oracle.

    python tests/campaign.py 0 20000     # seeds 0 to 19,999
    python tests/campaign.py --replay 7  # one seed, with its recipe and a full traceback

A path must be certified at every point. Each claim of separation, and each fit that has
unpenalised columns, must agree with a linear programme. The exit status is 1 if any seed fails.
"""

import argparse
import faulthandler
import sys
from collections import Counter
from pprint import pprint

from certify import solved_or_separated
from oracle import UndecidedError
from problems import build, random_recipe

HANG_SECONDS = 60


def run(seed):
    x, y, options = build(random_recipe(seed))
    return solved_or_separated(x, y, **options)


def campaign(seeds):
    """Print each seed that fails or is undecided, and return the counts of the outcomes."""
    counts = Counter(solved=0, separated=0, undecided=0, failed=0)
    for seed in seeds:
        # After a crash or a hang, this is the last thing on the screen.
        print(f"seed {seed}", end="\r", file=sys.stderr, flush=True)
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            counts[run(seed)] += 1
        except Exception as error:
            outcome = "undecided" if isinstance(error, UndecidedError) else "failed"
            counts[outcome] += 1
            summary = " ".join(str(error).split())[:160]
            print(f"seed {seed} {outcome}: {type(error).__name__}: {summary}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    return counts


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1000, help="how many seeds")
    parser.add_argument("--replay", type=int, metavar="SEED", help="run this seed alone")
    arguments = parser.parse_args()
    faulthandler.enable()
    if arguments.replay is not None:
        pprint(random_recipe(arguments.replay), sort_dicts=False)
        print(run(arguments.replay))
        return 0
    counts = campaign(range(arguments.first, arguments.first + arguments.count))
    print(f"{arguments.count} problems:", ", ".join(f"{n} {name}" for name, n in counts.items()))
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
