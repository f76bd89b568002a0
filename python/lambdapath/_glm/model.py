"""A fitted glm: its inference, predictions and summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import scipy.special

from .._design import Design, Rows
from .._families import class_index, inverse_link
from .._inputs import Floats, Indices, as_choice, as_flag, as_number, as_offset
from .basis import linear_predictor, row_norms
from .likelihood import Estimate, Likelihood
from .refits import deviance_table, profile_interval, sequential_fits
from .tables import Anova, OddsRatios, Prediction, Text, cells, layout


@dataclass(frozen=True, eq=False, repr=False)
class Glm:
    """The result of glm. Arrays of coefficients follow `names`, and hold NaN where aliased.

    n_obs: the number of complete rows of positive weight.
    dropped_rows: the positions of the incomplete rows; `missing` counts them by variable.
    classes: for binomial, the two labels. The model gives the probability of the second.
    """

    formula: str
    family: str
    firth: bool
    classes: NDArray[Any] | None
    deviance: float
    null_deviance: float
    log_likelihood: float
    n_obs: int
    dropped_rows: Indices
    missing: dict[str, int]
    design: Design
    needs_offset: bool
    _data: Likelihood
    _estimate: Estimate
    _slots: list[int]
    _root: Floats  # Of the covariance at dispersion 1.

    @property
    def names(self) -> list[str]:
        return ["(Intercept)"] * self.design.intercept + self.design.names

    @property
    def coefficients(self) -> Floats:
        return self._by_name(self._estimate.coefficients)

    @property
    def std_errors(self) -> Floats:
        return self._by_name(np.hypot.reduce(self._root, axis=1) * self.dispersion**0.5)

    @property
    def covariance(self) -> Floats:
        root = self._by_name(self._root)
        covariance: Floats = root @ root.T * self.dispersion
        return covariance

    @property
    def z_values(self) -> Floats:
        """Estimates over standard errors. For gaussian they are t values."""
        with np.errstate(divide="ignore", invalid="ignore"):  # An exact fit has errors of 0.
            return self.coefficients / self.std_errors

    @property
    def p_values(self) -> Floats:
        tail = -np.abs(self.z_values)
        if self.family == "gaussian":
            return np.asarray(2 * scipy.special.stdtr(self.df_residual, tail))
        return np.asarray(2 * scipy.special.ndtr(tail))

    @property
    def rank(self) -> int:
        return len(self._slots)

    @property
    def n_dropped(self) -> int:
        return len(self.dropped_rows)

    @property
    def df_residual(self) -> int:
        return self.n_obs - self.rank

    @property
    def df_null(self) -> int:
        return self.n_obs - self.design.intercept

    @property
    def dispersion(self) -> float:
        """The residual variance for gaussian, and otherwise 1."""
        if self.family != "gaussian":
            return 1.0
        return self.deviance / self.df_residual if self.df_residual else np.nan

    @property
    def aic(self) -> float:
        return 2 * self._n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(len(self._data.y)) * self._n_parameters - 2 * self.log_likelihood)

    @property
    def _n_parameters(self) -> int:
        return self.rank + (self.family == "gaussian")

    def _by_name(self, by_slot: Floats) -> Floats:
        values = np.full_like(by_slot, np.nan)
        values[self._slots] = by_slot[self._slots]
        return values[int(not self.design.intercept) :]

    def _position(self, name: str) -> int:
        names = self.names
        if name not in names:
            raise ValueError(f"the model has no coefficient {name!r}; it has {names!r:.300}")
        return names.index(name)

    def coef(self, name: str | None = None) -> Any:
        """Return the coefficients, or the one called `name`."""
        return self.coefficients if name is None else float(self.coefficients[self._position(name)])

    def predict(
        self,
        new_data: Any = None,
        type: str = "link",
        *,
        se: bool = False,
        offset: Any = None,
        threshold: float | None = None,
    ) -> Any:
        """Return a "link", "response" or "class" for each row; NaN where an input is missing.

        new_data: a frame, or a dict of columns or of single values. By default, the fit's data.
        se: return Prediction(fit, se) instead.
        offset: needed if glm was given one; offset() terms are read from new_data.
        threshold: the probability from which the class is the event; 0.5 by default.
        """
        as_choice(type, "type", ("link", "response", "class"))
        if as_flag(se, "se") and type == "class":
            raise ValueError('a class has no standard error: use se=True with type="response"')
        if threshold is not None and type != "class":
            raise ValueError('threshold applies only to type="class"')
        rows, link = self._links(new_data, offset)
        if type == "class":
            index = class_index(self.family, link, threshold)
            return rows.spread(np.asarray(self.classes)[index])
        fit = rows.spread(link if type == "link" else inverse_link(self.family, link))
        if not se:
            return fit
        slope = 1 if type == "link" else self._data.variance(link)
        errors = row_norms(rows.x, self._root) * self.dispersion**0.5 * slope
        return Prediction(fit, rows.spread(errors))

    def _links(self, new_data: Any, offset: Any) -> tuple[Rows, Floats]:
        if offset is not None and (new_data is None or not self.needs_offset):
            raise ValueError("offset applies only to new_data, for a model fitted with offset=")
        if new_data is None:
            n_rows = len(self._data.y) + self.n_dropped
            kept = np.delete(np.arange(n_rows), self.dropped_rows) if self.n_dropped else None
            return Rows(self._data.x, None, kept, n_rows), self._estimate.link.copy()
        rows = self.design.transform(new_data, "new_data")
        link = np.zeros(0)
        if rows.x.shape[0]:
            link = linear_predictor(rows.x, self._estimate.coefficients, self._data.n_threads)
        if self.needs_offset and offset is None:
            raise ValueError("the model was fitted with offset=, so predict needs offset= too")
        total = total_offset(rows, offset)
        return rows, link if total is None else link + total

    def residuals(self, type: str = "deviance") -> Floats:
        """Return "deviance", "pearson", "working" or "response" residuals of the rows fitted."""
        as_choice(type, "type", ("deviance", "pearson", "working", "response"))
        data, link = self._data, self._estimate.link
        raw = data.residuals(link)
        if type == "response":
            return raw
        if type == "deviance":
            return np.copysign(np.sqrt(data.row_deviances(link)), raw)
        variance = np.maximum(data.variance(link), np.finfo(float).tiny)
        return raw / variance if type == "working" else raw * np.sqrt(data.weights) / variance**0.5

    def confint(
        self,
        level: float = 0.95,
        *,
        method: str = "profile",
        names: str | Sequence[str] | None = None,
    ) -> Floats:
        """Return the lower and upper end, (k, 2), for every coefficient or for `names`.

        method: "profile" inverts the likelihood-ratio test, as R's confint does, at the cost of
            about ten fits for each coefficient. "wald" is the estimate +- z standard errors.
        """
        as_choice(method, "method", ("profile", "wald"))
        if not 0 < (level := as_number(level, "level")) < 1:
            raise ValueError(f"level must lie between 0 and 1, as in 0.95, but is {level}")
        cutoff = -float(scipy.special.ndtri((1 - level) / 2))
        ends = self.coefficients[:, None] + np.outer(self.std_errors, [-cutoff, cutoff])
        names = [names] if isinstance(names, str) else names
        wanted = list(range(len(ends)) if names is None else map(self._position, names))
        if method == "profile" and self.family != "gaussian":  # Whose profile is Wald's parabola.
            for index in wanted:
                if (slot := index + (not self.design.intercept)) in self._slots:
                    ends[index] = profile_interval(
                        self._data, self._estimate, self._root, self._slots, slot, cutoff
                    )
        return ends[wanted]

    def odds_ratios(self, level: float = 0.95, *, method: str = "profile") -> OddsRatios:
        """Return the odds ratios of a binomial model, with the intervals of confint."""
        if self.family != "binomial":
            raise ValueError(f"odds ratios need a binomial model, not a {self.family} one")
        ends = self.confint(level, method=method)
        with np.errstate(over="ignore"):
            lower, upper = np.exp(ends).T
            return OddsRatios(self.names, np.exp(self.coefficients), lower, upper, level)

    def anova(self, *others: Glm) -> Anova:
        """Test the terms as they are added in order; or, given `others`, compare nested models."""
        f_test = self.family == "gaussian"
        if others:
            for other in others:
                self._check_comparable(other)
            models = (self, *others)
            return deviance_table(
                [model.formula for model in models],
                [model.df_residual for model in models],
                [model.deviance for model in models],
                f_test=f_test,
            )
        spans = list(self.design.spans())
        ends = [1, *(1 + span.stop for _, span, _ in spans)]
        ranks, objectives = sequential_fits(self._data, self._estimate, self._slots, ends)
        return deviance_table(
            ["NULL", *(label for label, _, _ in spans)],
            [self.n_obs - rank for rank in ranks],
            [objective - self._estimate.objective + self.deviance for objective in objectives],
            f_test=f_test,
        )

    def _check_comparable(self, other: Any) -> None:
        if not isinstance(other, Glm):
            raise TypeError(f"anova compares results of glm, not {type(other).__name__}")
        if self.firth or other.firth:
            raise ValueError(
                "models fitted with firth=True have different penalties and cannot be compared; "
                "call anova() on the larger one alone"
            )
        if other.family != self.family:
            raise ValueError(f"the models differ in family: {self.family} and {other.family}")
        ours, theirs = self._data, other._data
        if len(ours.y) != len(theirs.y):
            raise ValueError(
                f"the models were fitted to different rows ({len(ours.y)} and {len(theirs.y)}); "
                "drop the incomplete rows before fitting both"
            )
        if not (np.array_equal(ours.y, theirs.y) and np.array_equal(ours.weights, theirs.weights)):
            raise ValueError("the models were fitted to different rows, responses or weights")

    def summary(self) -> Text:
        """Return the table of coefficients and the deviances, as text."""
        letter = "t" if self.family == "gaussian" else "z"
        return self._text(
            {
                "Estimate": cells(self.coefficients),
                "Std. Error": cells(self.std_errors),
                f"{letter} value": cells(self.z_values, ".3f"),
                f"Pr(>|{letter}|)": cells(self.p_values, ".3g"),
            }
        )

    def __repr__(self) -> str:
        return str(self._text({"Estimate": cells(self.coefficients)}))

    def _text(self, columns: dict[str, list[str]]) -> Text:
        title = f"{self.family.capitalize()} glm{' (Firth)' * self.firth}: {self.formula}"
        lines = [title, "", layout(self.names, columns), ""]
        if n_aliased := len(self.names) - self.rank:
            lines.append(f"{n_aliased} not defined (NA) because of aliasing")
        if self.classes is not None and self.classes.tolist() != [0, 1]:
            lines.append(f"The event is {self.classes.tolist()[1]!r}")
        if self.family == "gaussian":
            lines.append(f"Dispersion: {self.dispersion:.6g}")
        lines += [
            f"Null deviance: {self.null_deviance:.6g} on {self.df_null} degrees of freedom",
            f"Residual deviance: {self.deviance:.6g} on {self.df_residual} degrees of freedom",
            f"AIC: {self.aic:.6g}",
        ]
        if self.n_dropped:
            causes = ", ".join(f"{label} {count}" for label, count in self.missing.items())
            lines.append(f"{self.n_dropped} rows dropped for missing values ({causes})")
        return Text("\n".join(lines))


def total_offset(rows: Rows, offset: Any) -> Floats | None:
    """Add an offset for each row of the table to the formula's own, on the complete rows."""
    if offset is None:
        return rows.offset
    given = as_offset(offset, rows.n_rows, 1)[slice(None) if rows.kept is None else rows.kept, 0]
    if not np.isfinite(given).all():
        raise ValueError("offset must be finite")
    return given + (0 if rows.offset is None else rows.offset)
