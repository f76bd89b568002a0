"""Pictures of paths, cross-validation and classifiers. Each takes and returns matplotlib axes."""

from typing import Any

import numpy as np

from ._extras import require
from ._inputs import Floats, as_integer, as_number
from ._measures import MEASURES
lazy from ._curves import CalibrationCurve, PrecisionRecallCurve, RocCurve
lazy from ._cv_result import GlmnetCV
lazy from ._path import GlmnetPath

_GUIDE = {"color": "0.6", "linewidth": 0.8, "zorder": 1}
_DF_TICKS = 8
_LONGEST_NAME = 32
# The least distance between the names of two curves, as a share of the height of the axes.
_NAME_GAP = 0.045


def plot_path(
    fit: GlmnetPath, ax: Any = None, *, gamma: float = 1.0, labels: int = 10, which: Any = None
) -> Any:
    """Draw each coefficient against lambda, with df along the top.

    gamma: for a relaxed fit, the blend to draw. Points that have no refit are left blank.
    labels: how many curves to colour and name, those that reach furthest from 0.
    which: for multinomial, the class to draw. The default is each column's norm over classes.
    """
    labels = as_integer(labels, "labels")
    if labels < 0:
        raise ValueError(f"labels must be a number of curves, 0 or more, not {labels}")
    columns, curves, quantity = _coefficient_curves(fit, as_number(gamma, "gamma"), which)
    is_drawn = ~np.isnan(curves).any(axis=0)
    if not is_drawn.any():
        raise ValueError("no refit on this path has a finite solution, so gamma must be 1")
    ax = _axes(ax)
    _lambda_axis(ax, fit.lambdas[is_drawn], fit.df[is_drawn])
    ax.axhline(0, **_GUIDE)
    order = np.argsort(-np.nan_to_num(np.abs(curves)).max(axis=1), kind="stable")
    named, others = order[:labels], order[labels:]
    if len(fit.lambdas) == 1:
        ax.plot(fit.lambdas.repeat(len(others)), curves[others, 0], ".", color="0.7")
    elif len(others):
        points = np.stack(np.broadcast_arrays(fit.lambdas, curves[others]), axis=-1)
        collections = require("matplotlib.collections", "plot")
        ax.add_collection(collections.LineCollection(points, colors="0.7", linewidths=0.6))
    names = fit.feature_names
    lines = [
        ax.plot(
            fit.lambdas,
            curves[row],
            marker="." if len(fit.lambdas) < 10 else None,
            label=_literal(f"x{columns[row]}" if names is None else names[columns[row]]),
        )[0]
        for row in named
    ]
    ax.autoscale_view()
    if lines:
        _name_curves(ax, lines, int(np.flatnonzero(is_drawn)[-1]))
    ax.set_ylabel(quantity)
    return ax


def _coefficient_curves(fit: GlmnetPath, gamma: float, which: Any) -> tuple[Any, Floats, str]:
    """Return the columns that ever enter, their curves (columns, L), and what those show."""
    if not 0 <= gamma <= 1 or (gamma != 1 and fit.relaxed is None):
        raise ValueError(f"gamma must be 1, or in [0, 1] for a fit with relax=True, not {gamma}")
    columns = fit.penalised.columns
    table = fit.penalised.table(columns)[1:]
    blend = ""
    if fit.relaxed is not None and gamma != 1:
        refit = np.where(np.asarray(fit.has_refit), fit.relaxed.table(columns)[1:], np.nan)
        table, blend = gamma * table + (1 - gamma) * refit, f", gamma = {gamma:g}"
    if fit.family != "multinomial":
        if which is not None:
            raise ValueError(f"which picks a multinomial class, but this fit is {fit.family}")
        return columns, table[:, 0], f"Coefficient{blend}"
    if which is None:
        norms = np.asarray(np.hypot.reduce(table, axis=1))
        return columns, norms, f"Norm of coefficients over classes{blend}"
    classes = np.asarray(fit.classes).tolist()
    if which not in classes:
        raise ValueError(f"which must be one of the classes {classes}, not {which!r}")
    curves = table[:, classes.index(which)]
    enters = np.nan_to_num(curves).any(axis=1)
    return columns[enters], curves[enters], f"Coefficient for class {_literal(which)}{blend}"


def _name_curves(ax: Any, lines: list[Any], last: int) -> None:
    """Write each line's label in the right margin, as near its `last` point as room allows."""
    ends = [(line.get_ydata()[last], line.get_xdata()[last], line) for line in lines]
    ends.sort(key=lambda end: end[0])
    low, high = ax.get_ylim()
    wanted = (np.array([end[0] for end in ends]) - low) / (high - low)
    stack = min(_NAME_GAP, 1 / len(ends)) * np.arange(len(ends))
    pushed_up = np.maximum.accumulate(wanted - stack)
    pushed_down = np.minimum.accumulate((wanted - stack)[::-1])[::-1]
    heights = ((pushed_up + pushed_down) / 2).clip(0, 1 - stack[-1]) + stack
    for (y, x, line), height in zip(ends, heights, strict=True):
        colour = line.get_color()
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "linestyle": ":"}
        ax.annotate(
            line.get_label(),
            (x, y),
            (1.02, height),
            textcoords="axes fraction",
            color=colour,
            fontsize="small",
            verticalalignment="center",
            arrowprops={**leader, "relpos": (0, 0.5), "shrinkA": 0},
        )


def plot_cv(cv: GlmnetCV, measure: str, ax: Any = None) -> Any:
    """Draw a measure against lambda, with the two lambdas that the first measure chose."""
    ax = _axes(ax)
    _lambda_axis(ax, cv.lambdas, cv.fit.df)
    curve = (cv.relaxed_curves or cv.curves)[measure]
    cvm = np.where(np.isfinite(curve.cvm), curve.cvm, np.nan)
    if curve.gammas is None:
        ax.errorbar(
            cv.lambdas,
            cvm,
            curve.cvsd,
            fmt=".",
            color="C3",
            ecolor="0.7",
            elinewidth=0.8,
            capsize=2,
        )
    else:
        for gamma, mean, error in zip(curve.gammas, cvm, curve.cvsd, strict=True):
            [line] = ax.plot(cv.lambdas, mean, ".-", markersize=3, label=f"gamma = {gamma:g}")
            colour = line.get_color()
            ax.fill_between(cv.lambdas, mean - error, mean + error, color=colour, alpha=0.08, lw=0)
    chooser = cv.chooser
    for (rule, (row, point)), style in zip(chooser.choices.items(), ("--", ":"), strict=True):
        label = f"lambda_{rule} = {cv.lambdas[point]:.3g}"
        if chooser.gammas is not None:
            label += f", gamma = {chooser.gammas[row]:g}"
        ax.axvline(cv.lambdas[point], color="0.2", linestyle=style, linewidth=1, label=label)
    ax.set_ylabel(f"{MEASURES[measure].label}, held out")
    ax.legend(fontsize="small", title=None if measure == cv.measure else f"By {cv.measure}")
    return ax


def _lambda_axis(ax: Any, lambdas: Floats, df: Any) -> None:
    """Let lambda fall from left to right on a log scale, and mark df along the top."""
    scale: dict[str, Any] = {"value": "log"}
    if lambdas[-1] == 0:  # Then the scale is linear below the least other lambda.
        least = lambdas[lambdas > 0].min(initial=1)
        scale = {"value": "symlog", "linthresh": least, "linscale": 0.5}
    ax.set_xscale(**scale)
    ax.update_datalim(np.c_[lambdas, lambdas], updatey=False)  # Collections may misreport theirs.
    if lambdas[0] < 100 * lambdas[-1]:  # Too few powers of 10 to read the axis by.
        ax.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("Lambda")
    places = ax.xaxis.get_transform().transform(lambdas)
    targets = np.linspace(places[0], places[-1], _DF_TICKS)
    marked = np.unique(np.abs(places - targets[:, None]).argmin(axis=1))
    top = ax.secondary_xaxis("top")
    top.set_xscale(**scale)
    top.set_xticks(lambdas[marked], [str(count) for count in df[marked]])
    top.set_xticks([], minor=True)
    top.set_xlabel("Columns in the model (df)")


def plot_roc(curve: RocCurve, ax: Any, label: str | None) -> Any:
    ax = _axes(ax)
    ax.plot(curve.fpr, curve.tpr, label=_entry(label, f"AUC {curve.auc:.3f}"))
    ax.plot([0, 1], [0, 1], "--", **_GUIDE)
    return _finish(ax, "False positive rate", "True positive rate", curve.event, "lower right")


def plot_precision_recall(curve: PrecisionRecallCurve, ax: Any, label: str | None) -> Any:
    ax = _axes(ax)
    ax.step(  # The area under these steps is pr_auc.
        np.append(0, curve.recall),
        np.append(curve.precision[0], curve.precision),
        where="pre",
        label=_entry(label, f"PR-AUC {curve.pr_auc:.3f}"),
    )
    event_rate = curve.precision[-1]
    ax.axhline(event_rate, linestyle="--", **_GUIDE)
    ax.set_ylim(-0.05, 1.05)
    corner = "upper right" if curve.pr_auc < 0.6 else "lower left"
    return _finish(ax, "Recall (true positive rate)", "Precision (PPV)", curve.event, corner)


def plot_calibration(curve: CalibrationCurve, ax: Any, label: str | None) -> Any:
    ax = _axes(ax)
    line = f"slope {curve.slope:.2f}, intercept {curve.intercept:.2f}"
    ax.plot(curve.predicted, curve.observed, "o-", markersize=4, label=_entry(label, line))
    reach = max(curve.predicted.max(), curve.observed.max())
    ax.plot([0, reach], [0, reach], "--", **_GUIDE)
    return _finish(ax, "Predicted probability", "Observed rate", curve.event, "upper left")


def _finish(ax: Any, x_name: str, y_name: str, event: Any, corner: str) -> Any:
    ax.set(xlabel=x_name, ylabel=y_name)
    ax.legend(loc=corner, fontsize="small", title=f"Event: {_literal(event)}")
    return ax


def _axes(ax: Any) -> Any:
    if ax is None:
        return require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    if not hasattr(ax, "plot"):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def _entry(label: str | None, figures: str) -> str:
    return figures if label is None else f"{_literal(label)}: {figures}"


def _literal(value: Any) -> str:
    """Return a user's text so that matplotlib neither parses it as maths nor hides it."""
    text = " ".join(str(value).split())
    if len(text) > _LONGEST_NAME:
        text = (
            f"{text[: _LONGEST_NAME // 2]}\N{HORIZONTAL ELLIPSIS}{text[1 - _LONGEST_NAME // 2 :]}"
        )
    # A legend skips any label that starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")
