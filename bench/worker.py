"""Time one job: `python -m bench.worker FOLDER` reads job.json there and writes answer.json.

It may run in a peer's own environment, so it needs nothing but NumPy and SciPy.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse

from bench.adapters import ADAPTERS
from bench.workloads import Unavailable

# worker.R repeats by the same rule.
BUDGET_SECONDS = 1.0
SINGLE_RUN_SECONDS = 2.0  # A quicker first call may be mostly the loading of lazy imports.
ENOUGH_RUNS = 10
ENOUGH_SECONDS = 0.1

LAYOUTS = {
    "column-major": lambda x: x,
    "mapped": lambda x: x,
    "row-major": np.ascontiguousarray,
    "float32": lambda x: x.astype(np.float32, order="C"),
    "dask": lambda x: x,  # The adapter spreads it, after any scaling.
    "csr": sparse.csr_array,
    "pandas": lambda x: importlib.import_module("pandas").DataFrame(_named_columns(x)),
    "polars": lambda x: importlib.import_module("polars").DataFrame(_named_columns(x)),
}


def _named_columns(x):
    return {f"x{j}": column.copy() for j, column in enumerate(x.T)}


def read_job(folder):
    job = SimpleNamespace(**json.loads((folder / "job.json").read_text()))
    shape = tuple(job.shape)
    if job.layout == "mapped":
        x = np.memmap(folder / "x", np.float64, "r", shape=shape, order="F")
    elif (folder / "x").exists():
        x = np.fromfile(folder / "x").reshape(shape, order="F")
    else:
        rows, starts = (np.fromfile(folder / name, np.int32) for name in ("rows", "starts"))
        x = sparse.csc_array((np.fromfile(folder / "values"), rows, starts), shape)
    job.x, job.y = LAYOUTS[job.layout](x), np.fromfile(folder / "y")
    job.options = {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in job.options.items()
    }
    return job


def _peak_bytes():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))


def _timed(call):
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def _run_again(runs, spent, best):
    if runs == 1:
        return best < SINGLE_RUN_SECONDS
    return spent + best < BUDGET_SECONDS and (runs < ENOUGH_RUNS or spent < ENOUGH_SECONDS)


def measure(call):
    """Return the result, and a record of the best time and the first call's extra peak memory."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # Lowers the peak to the present size.
        before = _peak_bytes()
    result, best = _timed(call)
    extra_bytes = _peak_bytes() - before if sys.platform == "linux" else None
    runs, spent = 1, best
    while _run_again(runs, spent, best):
        seconds = _timed(call)[1]
        runs, spent, best = runs + 1, spent + seconds, min(best, seconds)
    return result, {"seconds": best, "runs": runs, "extra_bytes": extra_bytes}


def answer(folder):
    try:
        job = read_job(folder)
        call, describe = ADAPTERS[job.solver][job.task](job)
    except (ModuleNotFoundError, Unavailable) as reason:
        return {"skipped": str(reason)}
    (folder / "timing").touch()
    result, record = measure(call)
    (folder / "timing").unlink()
    return record | describe(result)


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    text = json.dumps(answer(scratch), default=lambda value: value.tolist())
    (scratch / "answer.json").write_text(text)
