"""A memory-mapped x is read in place, and gives the answer of the same values in memory."""

import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lambdapath as lp
from certify import assert_identical, certified_fit, problem_of
from problems import FAMILIES, respond

every_order = pytest.mark.parametrize("order", ["C", "F"])
every_dtype = pytest.mark.parametrize("dtype", ["float64", "float32", "int8", "uint8"])
SHORT = {"n_lambda": 6, "lambda_min_ratio": 0.2}


def mapped(folder, shape, dtype, order):
    """The same values in memory and in a read-only map, where any write would be a crash."""
    low = 0 if dtype == "uint8" else -128
    x = np.random.default_rng(0).integers(low, low + 256, shape).astype(dtype, order=order)
    np.save(folder / "x.npy", x)
    return x, np.load(folder / "x.npy", mmap_mode="r")


@every_order
@every_dtype
@pytest.mark.parametrize("shape", [(3001, 37), (67, 1501)], ids=str)
def test_mapped_x_equals_x_in_memory(tmp_path, order, dtype, shape):
    x, on_disk = mapped(tmp_path, shape, dtype, order)
    for family, options in FAMILIES.items():
        y = respond(x, family)
        problem = problem_of(x, y, precision=float, **options)
        fit = certified_fit(on_disk, y, problem=problem, **options, **SHORT)
        assert_identical(fit, lp.glmnet(x, y, **options, **SHORT))
        assert_array_equal(fit.predict(on_disk), fit.predict(x))


@every_order
@every_dtype
def test_path_cross_validation_and_prediction_make_no_array_the_size_of_x(tmp_path, order, dtype):
    """tracemalloc sees NumPy's arrays. The engine's own memory is measured in bench/."""
    x, on_disk = mapped(tmp_path, (1500, 2500), dtype, order)
    y = respond(x, "binomial")
    expected = lp.cv_glmnet(x, y, family="binomial", n_folds=3, **SHORT)
    tracemalloc.start()
    try:
        lp.glmnet(on_disk, y, family="binomial", **SHORT)
        cv = lp.cv_glmnet(on_disk, y, family="binomial", n_folds=3, **SHORT)
        cv.predict(on_disk)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.size / 2  # Not even a mask, of one byte for each entry.
    assert_array_equal(cv.cvm, expected.cvm)


@every_order
def test_slice_of_a_mapped_file(tmp_path, order):
    x, on_disk = mapped(tmp_path, (400, 50), "int8", order)
    part = np.s_[301:3:-2, 5::3]
    certified_fit(on_disk[part], respond(x[part], "binomial"), family="binomial", tol=1e-9, **SHORT)


@pytest.mark.skipif(sys.platform == "win32", reason="needs files with holes")
@every_order
def test_entries_more_than_four_billion_apart(tmp_path, order):
    """Only the corner that is used takes up space in the file."""
    shape = (40, 2**27) if order == "C" else (2**27, 40)
    corner = np.memmap(tmp_path / "x.bin", np.int8, "w+", shape=shape, order=order)[:40, :40]
    x = np.random.default_rng(0).integers(-5, 6, (40, 40))
    corner[:] = x
    y = respond(x[:, ::-1], "gaussian")
    fit = certified_fit(corner, y, tol=1e-9, **SHORT)
    assert_allclose(fit.predict(corner), fit.predict(x), atol=1e-12)
    del corner
    (tmp_path / "x.bin").unlink()
