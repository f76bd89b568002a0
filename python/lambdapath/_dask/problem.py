"""A problem whose rows lie in Dask chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _engine
from .._families import CLASSIFIERS
from .._inputs import Floats, Indices, as_matrix, as_offset, in_engine_storage, is_frame, is_sparse
from .._problem import LocalProblem, Problem, Progress
from .._response import MAX_CLASSES, Response, classes_of, distinct_labels, encode_response
from .blocks import Layout, as_dask_array, gathered, kept, on_cluster, total
from .rounds import Exchange, in_step
lazy from .._design import from_frame

# Each solver has a thread in the driver, and may hold a Gram matrix of 128 MB.
_MOST_IN_STEP = 32


class Rows(NamedTuple):
    """What goes alongside one chunk of x."""

    y: Floats
    weights: Floats | None
    offset: Floats | None

    @property
    def response(self) -> Response:
        return Response(self.y, self.weights, None)

    def problem(self, family: str, x: Any) -> LocalProblem:
        options = {"n_threads": 1}
        return LocalProblem.of(
            as_matrix(x), self.response, self.offset, family=family, options=options
        )


class Fold(NamedTuple):
    """The rows whose code in this round is `code`. `codes` holds (rounds, rows) for each chunk."""

    codes: list[Any]
    round: int
    code: int


@dataclass(frozen=True, eq=False, kw_only=True)
class ChunkedProblem(Problem):
    layout: Layout
    x: list[Any]
    rows: list[Any]
    sparse: bool
    largest_weight: float

    def class_shares(self) -> Floats | None:
        if self.classes is None:
            return None
        parts = self.layout.map(_class_totals, self.rows, shared=[self.largest_weight])
        totals: Floats = total(parts, np.add)
        return totals / float(totals.sum())

    def solve(
        self, options: Sequence[_engine.Options], folds: Sequence[Fold], progress: Progress
    ) -> list[list[_engine.Path]]:
        done: dict[tuple[int, int], int] = {}
        given = self.options["lambdas"]
        planned = [self.options["n_lambda"] if given is None else len(given)] * len(options)

        def solver(
            path: int, fold: int, exchange: Exchange, poll: Callable[[], None]
        ) -> _engine.Path:
            def note(points: int) -> None:
                poll()
                done[path, fold] = points

            try:
                return _engine.fit_chunks(
                    self.shape, self.n_predictors, self.sparse, options[path], exchange, note
                )
            except (_engine.InputError, _engine.ConvergenceError) as error:
                if fold >= 0:
                    error.args = (f"in the training rows of fold {fold}, {error}",)
                raise

        def report() -> None:
            if progress:
                progress(sum(list(done.values())), sum(planned) * (1 + len(folds)))

        def run(fits: list[tuple[int, int]]) -> list[_engine.Path]:
            def answer(requests: dict[int, bytes]) -> list[bytes]:
                report()
                chosen = [fits[index][1] for index in requests]
                return self._answer(
                    list(requests.values()), [folds[f] if f >= 0 else None for f in chosen]
                )

            if len(fits) > _MOST_IN_STEP:
                return run(fits[:_MOST_IN_STEP]) + run(fits[_MOST_IN_STEP:])
            return in_step([partial(solver, *fit) for fit in fits], answer) if fits else []

        full = run([(path, -1) for path in range(len(options))])
        for index, path in enumerate(full):
            options[index].lambdas, planned[index] = path.lambdas, len(path.lambdas)
        rest = iter(run([(path, fold) for path in range(len(full)) for fold in range(len(folds))]))
        report()
        return [[path, *(next(rest) for _ in folds)] for path in full]

    def _answer(self, requests: list[bytes], folds: list[Fold | None]) -> list[bytes]:
        """Make one pass over the rows."""
        codes = folds[0].codes if folds[0] else [None] * len(self.x)
        shared = self.family, requests, [fold and fold[1:] for fold in folds]
        return total(self.layout.map(_answer, self.x, self.rows, codes, shared=shared), _combine)


def held_out_rows(codes: Any, fold: tuple[int, int] | None) -> Indices:
    if fold is None:
        return np.empty(0, dtype=np.int64)
    return np.flatnonzero(codes[fold[0]] == fold[1]).astype(np.int64, copy=False)


def _answer(
    family: str, requests: list[bytes], folds: list[Any], x: Any, rows: Rows, codes: Any
) -> list[bytes]:
    pairs = [(each, held_out_rows(codes, fold)) for each, fold in zip(requests, folds, strict=True)]
    return _engine.answer(as_matrix(x), *rows, family, pairs)


def _combine(first: list[bytes], second: list[bytes]) -> list[bytes]:
    return list(map(_engine.combine, first, second, strict=True))


def _class_totals(largest_weight: float, rows: Rows) -> Floats:
    return rows.response.class_totals(largest_weight)


def read_chunks(x: Any, y: Any, family: str, weights: Any, offset: Any) -> ChunkedProblem:
    """Encode y on the workers. On a cluster x is kept there; otherwise each pass reads it anew."""
    design = _numeric_design(x) if is_frame(x) else None
    array = as_dask_array(x if design is None else x.astype(np.float64), "x")
    layout = Layout(array, "x")
    if y is None:
        raise TypeError("y is required, but None was given")
    blocks = layout.map(in_engine_storage, layout.blocks(array, "x"))
    labels = kept(layout.blocks(as_dask_array(y, "y"), "y"))
    classes = _classes(y, layout, labels, family) if family in CLASSIFIERS else None
    alongside = labels, layout.blocks(weights, "weights"), layout.blocks(offset, "offset")
    rows = kept(layout.map(_encode, *alongside, shared=(family, classes)))
    blocks = kept(blocks) if on_cluster() else blocks
    return ChunkedProblem(
        family=family,
        shape=array.shape,
        n_predictors=len(classes) if classes is not None and family == "multinomial" else 1,
        classes=classes,
        needs_offset=offset is not None,
        design=design,
        layout=layout,
        x=blocks,
        rows=rows,
        sparse=gathered([layout.map(is_sparse, blocks)[0]])[0],
        largest_weight=total(layout.map(_largest_weight, rows), max),
    )


def _numeric_design(frame: Any) -> Any:
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise TypeError(
                f"column {name!r} of x holds {dtype}, but a Dask data frame must be numeric: "
                "encode it first, as dask.dataframe.get_dummies does"
            )
    return from_frame({name: np.zeros(1) for name in frame.columns})[1]


def _classes(y: Any, layout: Layout, labels: list[Any], family: str) -> NDArray[Any]:
    shape = np.shape(y) if not is_frame(y) else (0, len(y.columns))
    if len(shape) == 2 and shape[1] > 1:
        columns = np.array(list(y.columns), dtype=object) if is_frame(y) else np.arange(shape[1])
        return classes_of(columns, None, family)
    return classes_of(layout.distinct(_some_labels, labels), y, family)


def _some_labels(y: Any) -> NDArray[Any]:
    """The distinct labels, or enough of them to show that there are too many."""
    return distinct_labels(y)[0][: MAX_CLASSES + 1]


def _encode(family: str, classes: Any, y: Any, weights: Any, offset: Any) -> Rows:
    response = encode_response(y, family, weights, classes=classes, partial=True)
    offset = None if offset is None else as_offset(offset, *response.y.shape)
    return Rows(response.y, response.weights, offset)


def _largest_weight(rows: Rows) -> float:
    return 1.0 if rows.weights is None else float(rows.weights.max())
