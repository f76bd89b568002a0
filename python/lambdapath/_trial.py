"""A problem with its folds: all that cross-validation asks of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ._folds import Folds
from ._held_out import HeldOut
from ._inputs import Floats
from ._path import GlmnetPath
from ._problem import LocalProblem
from ._scoring import FoldModels, FoldScores, score_fold


class Trial(Protocol):
    @property
    def left_out(self) -> Sequence[Any]:
        """The folds, as Problem.solve takes them."""

    @property
    def fold_id(self) -> Any:
        """(rounds, n): the label of the fold that tests each row."""

    @property
    def n_tested(self) -> int:
        """How many rows are tested at least once."""

    @property
    def reuse(self) -> float:
        """How many times a tested row is tested, on average."""

    def name(self, fold: int) -> str:
        """Return how a message refers to a fold."""

    def score(
        self, paths: list[GlmnetPath], blends: list[float], names: list[str], *, with_norms: bool
    ) -> list[FoldScores]:
        """Score each fold's path, at each gamma of `blends`, on the rows that it tests."""

    def held_out(self, paths: list[GlmnetPath]) -> HeldOut | None:
        """Return each row's links from the fold that tested it, if they are to be kept."""


@dataclass(frozen=True, eq=False)
class LocalTrial(Folds):
    problem: LocalProblem
    keep: bool

    def score(
        self, paths: list[GlmnetPath], blends: list[float], names: list[str], *, with_norms: bool
    ) -> list[FoldScores]:
        weights = self.problem.response.weights
        largest = 1.0 if weights is None else weights.max()
        return [
            score_fold(
                self.problem,
                FoldModels.blended(path, blends),
                rows,
                np.ones(len(rows)) if weights is None else weights[rows] / largest,
                names,
                with_norms=with_norms,
            )
            for path, rows in zip(paths, self.tested, strict=True)
        ]

    def held_out(self, paths: list[GlmnetPath]) -> HeldOut | None:
        if not self.keep:
            return None
        refit_links = None if paths[0].relaxed is None else self._links(paths, 0.0)
        response = self.problem.response
        owned = replace(
            response,
            y=response.y.copy(),
            weights=None if response.weights is None else response.weights.copy(),
        )
        folds = Folds(*(getattr(self, name) for name in Folds.__dataclass_fields__))  # Without x.
        return HeldOut(self.problem.family, owned, folds, self._links(paths, 1.0), refit_links)

    def _links(self, paths: list[GlmnetPath], gamma: float) -> Floats:
        """Return the held-out links at gamma as (rounds, n, K, L), NaN where there is none."""
        shape = (len(self.fold_id), *self.problem.response.y.shape, len(paths[0].lambdas))
        links = np.full(shape, np.nan)
        for path, round_, rows in zip(paths, self.rounds, self.tested, strict=True):
            for piece, link in FoldModels.blended(path, [gamma]).links(self.problem, rows):
                if gamma != 1 and path.has_refit is not None:
                    link[..., ~path.has_refit] = np.nan
                links[round_, rows[piece]] = link
        return links
