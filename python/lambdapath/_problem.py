"""Data and options in the engine's types, wherever the rows lie."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from . import _engine
from ._columns import Columns, OptionalDesign
from ._inputs import Floats, Indices
from ._response import Response

Progress = Callable[[int, int], None] | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ABC):
    """What a fit needs.

    shape: the rows and columns of x.
    options: the fields of _engine.Options, all but alpha.
    n_dropped: how many incomplete rows a formula dropped.
    """

    family: str
    shape: tuple[int, int]
    n_predictors: int
    classes: NDArray[Any] | None
    needs_offset: bool
    options: dict[str, Any] = field(default_factory=dict)
    design: OptionalDesign = None
    n_dropped: int = 0

    @property
    def columns(self) -> Columns:
        return Columns(self.shape[1], self.design)

    @abstractmethod
    def class_shares(self) -> Floats | None:
        """Return the weighted share of each class, or None if there are no classes."""

    @abstractmethod
    def solve(
        self, options: Sequence[_engine.Options], folds: Sequence[Any], progress: Progress
    ) -> list[list[_engine.Path]]:
        """For each Options, fit all rows, then each fold at the same lambdas."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalProblem(Problem):
    """Rows in memory. A fold is the rows that it leaves out.

    offset: (n, K) or None; it includes a formula's offset() terms.
    kept: for a formula that dropped incomplete rows, the rows of the frame that remain.
    """

    x: _engine.Matrix
    response: Response
    offset: Floats | None
    kept: Indices | None = None

    @classmethod
    def of(
        cls, x: _engine.Matrix, response: Response, offset: Floats | None, **rest: Any
    ) -> LocalProblem:
        """Take the shape and the classes from the data."""
        return cls(
            x=x,
            response=response,
            offset=offset,
            shape=x.shape,
            n_predictors=response.y.shape[1],
            classes=response.classes,
            **{"needs_offset": offset is not None, **rest},
        )

    def class_shares(self) -> Floats | None:
        return self.response.class_shares()

    def solve(
        self, options: Sequence[_engine.Options], folds: Sequence[Indices], progress: Progress
    ) -> list[list[_engine.Path]]:
        y, weights = self.response.y, self.response.weights
        return _engine.fit(self.x, y, weights, self.offset, options, folds, progress)
