"""Reads R's stored answers from the optional folder ../shared."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

SHARED = Path(__file__).resolve().parents[2] / "shared"
ABSENT = "R's reference answers are not in ../shared"
CV_OPTIONS = ("measure", "fold_id", "grouped", "alignment")


@dataclass
class Case:
    x: object
    y: np.ndarray
    options: dict  # For glmnet and cv_glmnet alike.
    cv_options: dict  # As given to R.
    spec: dict
    expected: dict

    def coefficients(self, prefix=""):
        """R's path in the layout of coef(). The prefix "relaxed_" gives its refits."""
        intercepts = self.expected[prefix + "a0"][..., None, :]
        return np.concatenate([intercepts, self.expected[prefix + "beta"]], axis=-2)

    @property
    def first_solved(self):
        """R leaves the first point of a ridge path at the null model, which is not the optimum."""
        return int(self.options.get("alpha", 1) < 1e-3 and "lambdas" not in self.options)


def load_case(name):
    with np.load(SHARED / "reference" / "cases" / f"{name}.npz") as stored:
        expected = dict(stored)
    spec = json.loads(str(expected.pop("spec")))
    with np.load(SHARED / "reference" / "data" / f"{spec['data']}.npz") as data:
        y = data["y"]
        if "x" in data:
            x = data["x"]
        else:
            x = sparse.csc_array((data["data"], data["indices"], data["indptr"]), data["shape"])
    options = {k: np.array(v) if isinstance(v, list) else v for k, v in spec["args"].items()}
    cv_options = {name: options.pop(name) for name in CV_OPTIONS if name in options}
    return Case(x, y, options, cv_options, spec, expected)


def case_names(pattern="*"):
    """Parameters for the cases whose names match, or one that skips when there are none."""
    names = sorted(path.stem for path in (SHARED / "reference" / "cases").glob(f"{pattern}.npz"))
    return names or [pytest.param(None, marks=pytest.mark.skip(reason=ABSENT))]
