"""Time each case in a process of its own, check its answer, and keep the results as JSON."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from math import inf
from pathlib import Path

import numpy as np
import psutil
from scipy import sparse

from bench.optimality import kkt_residuals
from bench.workloads import ROOT, Unavailable, load

DEFAULT_TOL = 1e-3
GLMNET_THRESH = 1e-7
SET_UP_SECONDS = 120  # Allowed for loading data and libraries, and for writing the answer.
POLL_SECONDS = 0.05
ONE_THREAD = dict.fromkeys(
    [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")]
    + ["POLARS_MAX_THREADS", "VECLIB_MAXIMUM_THREADS"],
    "1",
)
SLOWS_PEERS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Case:
    """One thing to time. `workload` is a pattern that a table fills in for each of its rows."""

    solver: str = "lambdapath"
    task: str = "path"
    workload: str = "{}"
    layout: str = "column-major"
    threads: int = 1
    isa: str = ""
    limit: float = field(default=150, compare=False)  # Seconds allowed for one call.

    def on(self, workload):
        return replace(self, workload=self.workload.format(workload))

    @property
    def key(self):
        words = self.workload, self.solver, self.task, self.layout, f"threads={self.threads}"
        return " ".join([*words, self.isa]).strip()

    @property
    def is_ours(self):
        return self.solver.startswith("lambdapath")


def read_results(folder):
    """The latest record of every case that has been run, by its key."""
    file = folder / "results.json"
    return json.loads(file.read_text()) if file.exists() else {}


def run(cases, folder, rounds=1):
    """Measure the cases, workload by workload, and yield (case, record) once each is stored.

    A workload's cases take turns for `rounds` rounds, and each keeps its best time.
    """
    folder.mkdir(parents=True, exist_ok=True)
    results = read_results(folder)
    stamp = {"run": datetime.now().isoformat(" ", "seconds"), "machine": _machine()}
    by_workload = defaultdict(list)
    for case in dict.fromkeys(cases):
        by_workload[case.workload].append(case)
    for name, group in by_workload.items():
        for case, record in _measure_all(name, group * rounds, results, folder):
            best = results.get(case.key, {})
            if best.get("run") == stamp["run"] and best.get("seconds", inf) < record.get(
                "seconds", 0
            ):
                record = best
            if "skipped" not in record:  # A peer that is missing today keeps its stored time.
                results[case.key] = record | stamp
            (folder / "results.new").write_text(json.dumps(results))
            (folder / "results.new").replace(folder / "results.json")
            yield case, record


def _machine():
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    memory = psutil.virtual_memory().total / 2**30
    cpu = models[0] if models else platform.machine()
    return f"{cpu}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"


def _measure_all(name, cases, results, folder):
    try:
        workload = load(name)
    except Unavailable as reason:
        yield from ((case, {"skipped": str(reason)}) for case in cases)
        return
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        scratch = Path(temporary).resolve()
        x_bytes = _write_data(workload, scratch)
        for case in cases:
            try:
                record = _launch(_job(case, workload, results), scratch)
            except Unavailable as reason:
                record = {"skipped": str(reason)}
            if "beta" in record:
                _certify(record, case, workload)
            yield case, record | {"x_bytes": x_bytes}


def _write_data(workload, scratch):
    """Write raw arrays, which R and every version of NumPy can read. Return the size of x."""
    x = workload.x
    if sparse.issparse(x):
        arrays = {"values": x.data, "rows": np.int32(x.indices), "starts": np.int32(x.indptr)}
    else:
        arrays = {"x": x.T}
    for name, array in (arrays | {"y": workload.y}).items():
        array.tofile(scratch / name)
    return sum(array.nbytes for array in arrays.values())


def _job(case, workload, results):
    """Describe a case to its worker, with what it needs from the earlier cases."""
    job = asdict(case) | {"shape": workload.x.shape, "options": workload.options}
    glmnet, ours = (
        results.get(replace(case, solver=solver, task="path").key, {})
        for solver in ("glmnet", "lambdapath")
    )
    job["lambdas"] = glmnet.get("lambdas") or ours.get("lambdas")
    if case.task == "tight-path":
        if "kkt" not in glmnet:
            raise Unavailable("glmnet's default path is needed first")
        # thresh bounds a squared step, so the residual falls roughly as its square root.
        job["thresh"] = GLMNET_THRESH * min(1, DEFAULT_TOL / glmnet["kkt"]) ** 2
        job["limit"] = max(case.limit, 3 * glmnet["seconds"])
    return job


def _command(solver):
    if solver in ("glmnet", "R glm"):
        program = os.environ.get("LAMBDAPATH_BENCH_RSCRIPT", "Rscript")
        arguments = [ROOT / "bench" / "worker.R"]
    else:
        adelie = os.environ.get("LAMBDAPATH_BENCH_ADELIE_PYTHON", ROOT / "build/adelie/bin/python")
        program = adelie if solver == "adelie" else sys.executable
        arguments = ["-m", "bench.worker"]
    if not shutil.which(program):
        raise Unavailable(f"{program} was not found (see bench/README.md)")
    return [program, *arguments]


def _launch(job, scratch):
    answer, log = scratch / "answer.json", scratch / "log"
    for file in (answer, scratch / "timing"):
        file.unlink(missing_ok=True)
    (scratch / "job.json").write_text(json.dumps(job, default=np.ndarray.tolist))
    environment = {name: value for name, value in os.environ.items() if name not in SLOWS_PEERS}
    environment |= ONE_THREAD | ({"LAMBDAPATH_ISA": job["isa"]} if job["isa"] else {})
    command = [*_command(job["solver"]), scratch]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=ROOT, env=environment, stdout=output, stderr=output) as child,
    ):
        try:
            record = _watch(child, scratch / "timing", job["limit"])
        finally:
            if child.poll() is None:
                process = psutil.Process(child.pid)
                for each in [
                    process,
                    *process.children(recursive=True),
                ]:  # A cluster's workers too.
                    each.kill()
    if "anonymous_bytes" not in record:
        return record
    if child.returncode:
        return {"failed": f"exit status {child.returncode}: {log.read_text()[-600:].strip()}"}
    return record | json.loads(answer.read_text())


def _watch(child, timing, limit):
    """Sample the child's memory until it ends or runs out of time.

    The file `timing` exists only while the child is being timed, so that a limit that was passed
    is a true lower bound on the time of the call.
    """
    process = psutil.Process(child.pid)
    began = idle = time.monotonic()
    anonymous_bytes = 0
    while child.poll() is None:
        now = time.monotonic()
        if not timing.exists():
            idle = now
        elif now - idle > limit + POLL_SECONDS:
            return {"seconds": limit, "timed_out": True}
        if now - began > limit + SET_UP_SECONDS:
            return {"failed": "hung outside the timed call"}
        if psutil.LINUX:
            memory = process.memory_info()
            anonymous_bytes = max(anonymous_bytes, memory.rss - memory.shared)
        time.sleep(POLL_SECONDS)
    return {"anonymous_bytes": anonymous_bytes or None}


def _certify(record, case, workload):
    """Replace the coefficients in a record by their worst KKT residual."""
    x, y, options = workload
    if case.layout == "float32":
        x = x.astype(np.float32).astype(np.float64)
    lambdas = np.array(record["lambdas"])
    shape = x.shape[1], lambdas.size
    beta = np.dstack(
        [
            sparse.coo_array((part["values"], (part["rows"], part["points"])), shape).toarray()
            for part in record.pop("beta")
        ]
    )
    intercepts = np.reshape(record.pop("intercepts"), (-1, lambdas.size)).T
    # glmnet and its ports open a ridge path with the null model, which solves no problem.
    first = int(options.get("alpha") == 0 and not case.is_ours)
    residuals = kkt_residuals(x, y, options, lambdas[first:], intercepts[first:], beta[:, first:])
    record |= {"kkt": float(residuals.max()), "points": lambdas.size}
    if case.is_ours:
        record["certified"] = record["kkt"] <= options.get("tol", DEFAULT_TOL)
