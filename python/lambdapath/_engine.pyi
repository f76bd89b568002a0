"""The compiled engine. It validates all that it is given, and works without the GIL."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.int64]

class InputError(ValueError):
    """Bad input. The message names the argument; `columns` lists the columns of x at fault."""

    columns: list[int]

class SeparationError(InputError):
    """No finite solution: the coefficients of `columns` can grow without end."""

class ConvergenceError(RuntimeError):
    """A point could not be certified."""

class Matrix:
    """A read-only view of x that keeps its arrays alive."""

    @staticmethod
    def dense(x: NDArray[Any]) -> Matrix:
        """View an aligned 2-D array of native float64, float32, int8 or uint8, of any strides."""
    @staticmethod
    def sparse(
        values: _Floats, rows: NDArray[np.int32], starts: NDArray[np.int32], n_rows: int
    ) -> Matrix:
        """View CSC arrays, whose rows must rise strictly within each column."""
    @property
    def shape(self) -> tuple[int, int]: ...
    def require_finite(self, name: str) -> None:
        """Raise InputError, naming `name`, at the first NaN or infinity."""

class Options:
    """The options of lambdapath::Options, with the same defaults. Assign only those given."""

    family: str
    alpha: float
    lambdas: _Floats | None
    n_lambda: int
    lambda_min_ratio: float | None
    standardize: bool
    intercept: bool
    penalty_factor: _Floats | None
    lower_limits: _Floats  # One value, or one for each column.
    upper_limits: _Floats
    exclude: Sequence[int]
    max_df: int | None
    relax: bool
    type_multinomial: str
    tol: float
    n_threads: int | None
    warm_start: _Floats | None  # (1 + p, K), intercept first: where the search at lambda 0 begins.

class Coefficients:
    """L models with K linear predictors each. Model l, predictor k is column l * K + k."""

    intercepts: _Floats  # (L * K,)
    values: _Floats  # With rows and starts, a CSC matrix (p, L * K) on the scale of x.
    rows: NDArray[np.int32]
    starts: NDArray[np.int32]
    dev_ratio: _Floats  # (L,)
    kkt: _Floats  # (L,)

class Path(Coefficients):
    lambdas: _Floats
    df: NDArray[np.int32]
    null_deviance: float
    stop_reason: str  # "completed", "saturated", "no_gain" or "max_df"
    null_above: bool  # Whether point 0 is also the solution at every larger lambda.
    relaxed: Coefficients | None  # With relax. A point with no refit is repeated from the path.
    has_refit: NDArray[np.bool_]  # (L,) with relax: False where the refit has no finite solution.
    work: dict[str, int]  # passes, scans, grams, sweeps, cg_steps, rescues

def fit(
    x: Matrix,
    y: _Floats,
    weights: _Floats | None,
    offset: _Floats | None,
    options: Sequence[Options],
    left_out: Sequence[_Indices] = (),
    progress: Callable[[int, int], None] | None = None,
) -> list[list[Path]]:
    """For each Options, fit all rows, then each fold at the same lambdas: [options][1 + fold].

    y and offset are (n, K): K is 1, or the number of classes for multinomial. Binomial y is the
    share of events in [0, 1], and the rows of multinomial y sum to 1; row totals belong in
    weights. Fold f gives no weight to the rows left_out[f]. progress(done, total) counts path
    points, and is called on the calling thread.
    """

def product(
    x: Matrix,
    columns: _Indices,
    coefficients: _Floats,
    rows: _Indices | None = None,
    n_threads: int | None = None,
) -> _Floats:
    """Return x[rows][:, columns] @ coefficients, in C order, without copying x."""

def weighted_gram(
    x: Matrix, weights: _Floats, n_threads: int | None = None
) -> tuple[_Floats, _Floats, _Floats]:
    """Return (centre, scale, Z' diag(weights) Z), where Z = [1, (x - centre) / scale]."""

def instruction_set() -> str:
    """The engine in use: "baseline", "avx2" or "avx512". LAMBDAPATH_ISA caps it."""

def fit_chunks(
    shape: tuple[int, int],
    predictors: int,
    sparse: bool,
    options: Options,
    exchange: Callable[[bytes], bytes],
    progress: Callable[[int], None],
) -> Path:
    """Fit rows that lie elsewhere. exchange(request) combines the answers of all their chunks."""

def answer(
    x: Matrix,
    y: _Floats,
    weights: _Floats | None,
    offset: _Floats | None,
    family: str,
    requests: Sequence[tuple[bytes, _Indices]],
) -> list[bytes]:
    """Return one chunk's reply to each request, which comes with the rows to leave out."""

def combine(first: bytes, second: bytes) -> bytes:
    """Return the reply for the rows of both."""
