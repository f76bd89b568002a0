"""Paths and CV results as one JSON file. docs/saved-models.md describes the format."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from ._cv_curve import Curve
from ._cv_result import GlmnetCV
from ._families import CLASSIFIERS, FAMILIES
from ._inputs import MAX_INT32, Floats
from ._json import Fields, floats_to_json, labels_to_json
from ._measures import measures
from ._models import Models
from ._path import STOP_REASONS, GlmnetPath
lazy from ._design import Design

FORMAT = "lambdapath"
VERSION = 1


def save(result: GlmnetPath | GlmnetCV, path: str | os.PathLike[str]) -> None:
    """Write `result`. An earlier file is replaced only once the new one is whole."""
    document = {"format": FORMAT, "version": VERSION, **_result_to_json(result)}
    text = json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n"
    target = Path(path).resolve()
    draft = target.parent / f".lambdapath-{os.urandom(8).hex()}.tmp"
    try:
        with draft.open("x", encoding="ascii") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> GlmnetPath | GlmnetCV:
    """Read a path or a CV result written by its `save`. Nothing in the file is run as code."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is not a lambdapath model, or is truncated: it is not valid JSON ({error})"
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{path} is not a lambdapath model: it lacks "format": "{FORMAT}"')
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the version {VERSION} "
            "that this lambdapath reads. Upgrade lambdapath"
        )
    saved = Fields(document)
    try:
        saved.require(saved.typed("version", int) == VERSION, "version", f"be {VERSION}")
        return _read_cv(saved) if saved.has("cv") else _read_path(saved.child("path"))
    except (ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is a damaged lambdapath model: {error}") from None


def _result_to_json(result: GlmnetPath | GlmnetCV) -> dict[str, Any]:
    if isinstance(result, GlmnetPath):
        return {"path": _path_to_json(result), "cv": None}
    chooser, relaxed, others = result.chooser, result.relaxed_curves, result.by_alpha
    cv = {
        "chosen": {
            name: getattr(chooser, name)
            for name in ("lambda_min", "lambda_1se", "gamma_min", "gamma_1se")
        },
        "curves": list(map(_curve_to_json, result.curves.values())),
        "relaxed_curves": relaxed and list(map(_curve_to_json, relaxed.values())),
        "by_alpha": others and list(map(_result_to_json, others.values())),
    }
    return {"path": _path_to_json(result.fit), "cv": cv}


def _path_to_json(fit: GlmnetPath) -> dict[str, Any]:
    return {
        "family": fit.family,
        "alpha": fit.alpha,
        "n_features": fit.n_features,
        "n_obs": fit.n_obs,
        "n_dropped": fit.n_dropped,
        "needs_offset": fit.needs_offset,
        "classes": None if fit.classes is None else labels_to_json(fit.classes),
        "class_shares": None if fit.class_shares is None else fit.class_shares.tolist(),
        "prevalence": None if fit.prevalence is None else fit.prevalence.tolist(),
        "design": fit.design and fit.design.to_json(),
        "lambdas": fit.lambdas.tolist(),
        "null_above": fit.null_above,
        "df": fit.df.tolist(),
        "null_deviance": floats_to_json(fit.null_deviance),
        "stop_reason": fit.stop_reason,
        "penalised": _models_to_json(fit.penalised),
        "relaxed": fit.relaxed and _models_to_json(fit.relaxed),
        "has_refit": None if fit.has_refit is None else fit.has_refit.tolist(),
    }


def _models_to_json(models: Models) -> dict[str, Any]:
    return {
        "intercepts": models.intercepts.tolist(),
        "starts": models.starts.tolist(),
        "features": models.rows.tolist(),
        "values": models.values.tolist(),
        "dev_ratio": floats_to_json(models.dev_ratio),
        "kkt": floats_to_json(models.kkt),
    }


def _curve_to_json(curve: Curve) -> dict[str, Any]:
    return {
        "measure": curve.measure,
        "n_folds": int(curve.n_folds),
        "gammas": None if curve.gammas is None else curve.gammas.tolist(),
        "cvm": floats_to_json(curve.cvm),
        "cvsd": floats_to_json(curve.cvsd),
        "binning_error": curve.binning_error,
    }


def _read_cv(saved: Fields) -> GlmnetCV:
    fit, cv = _read_path(saved.child("path")), saved.child("cv")
    curves = _read_curves(cv, "curves", fit)
    relaxed = _read_curves(cv, "relaxed_curves", fit) if fit.relaxed is not None else None
    cv.require(not relaxed or [*relaxed] == [*curves], "relaxed_curves", "match curves")
    others = list(map(_read_cv, cv.children("by_alpha"))) if cv.has("by_alpha") else []
    result = GlmnetCV(fit, curves, relaxed, {other.alpha: other for other in others} or None)
    chosen = cv.child("chosen")  # For other readers: the curves decide it.
    for name in ("lambda_min", "lambda_1se", "gamma_min", "gamma_1se"):
        is_same = chosen.floats(name) == getattr(result.chooser, name)
        chosen.require(is_same, name, "be the value that the curves choose")
    return result


def _read_curves(cv: Fields, key: str, fit: GlmnetPath) -> dict[str, Curve]:
    curves = {}
    for saved in cv.children(key):
        measure = saved.choice("measure", measures(fit.family))
        gammas = saved.floats("gammas", None) if key == "relaxed_curves" else None
        shape = fit.lambdas.shape if gammas is None else (len(gammas), len(fit.lambdas))
        cvm, cvsd = (saved.floats(name, *shape, finite=False) for name in ("cvm", "cvsd"))
        n_folds, binning = saved.count("n_folds"), float(saved.floats("binning_error"))
        curves[measure] = Curve(measure, fit.lambdas, cvm, cvsd, n_folds, gammas, binning)
    return curves


def _read_path(saved: Fields) -> GlmnetPath:
    family = saved.choice("family", FAMILIES)
    lambdas = saved.floats("lambdas", None)
    is_falling = len(lambdas) and (np.diff(lambdas, append=0) <= 0).all()
    saved.require(is_falling, "lambdas", "be one or more falling values, none negative")
    n_features = saved.count("n_features")
    saved.require(n_features <= MAX_INT32, "n_features", f"be at most {MAX_INT32}")
    classes = saved.labels("classes") if family in CLASSIFIERS else None
    n_classes = 0 if classes is None else len(classes)
    saved.require(family != "binomial" or n_classes == 2, "classes", "be two labels")
    shape = (len(lambdas), n_classes if family == "multinomial" else 1)
    penalised = _read_models(saved.child("penalised"), shape, n_features)
    relaxed = None
    if saved.has("relaxed"):
        relaxed = _read_models(saved.child("relaxed"), shape, n_features)
        is_within = np.isin(relaxed.columns, penalised.columns).all()
        saved.require(is_within, "relaxed", "use only features of the penalised models")
    return GlmnetPath(
        family=family,
        alpha=float(saved.floats("alpha")),
        lambdas=lambdas,
        df=saved.integers("df", len(lambdas), n_features),
        null_deviance=float(saved.floats("null_deviance", finite=False)),
        stop_reason=saved.choice("stop_reason", STOP_REASONS),
        classes=classes,
        n_obs=saved.count("n_obs"),
        n_dropped=saved.count("n_dropped"),
        n_features=n_features,
        needs_offset=saved.typed("needs_offset", bool),
        null_above=saved.typed("null_above", bool),
        class_shares=_read_rates(saved, "class_shares", n_classes) if n_classes else None,
        prevalence=_read_rates(saved, "prevalence", n_classes) if saved.has("prevalence") else None,
        design=_read_design(saved, n_features) if saved.has("design") else None,
        penalised=penalised,
        relaxed=relaxed,
        has_refit=None if relaxed is None else saved.flags("has_refit", len(lambdas)),
        work={},
    )


def _read_rates(saved: Fields, key: str, n_classes: int) -> Floats:
    rates = saved.floats(key, n_classes)
    saved.require((rates > 0).all() and np.isclose(rates.sum(), 1), key, "be shares that sum to 1")
    return rates


def _read_design(saved: Fields, n_features: int) -> Any:
    design = Design.from_json(saved.typed("design", dict))
    width = sum(term.width for term in design.terms)
    saved.require(width == n_features, "design", f"make {n_features} columns, not {width}")
    return design


def _read_models(saved: Fields, shape: tuple[int, int], n_features: int) -> Models:
    n_models, n_predictors = shape
    intercepts, values = saved.floats("intercepts", *shape), saved.floats("values", None)
    rows = saved.integers("features", len(values), n_features - 1)
    starts = saved.integers("starts", n_models * n_predictors + 1, len(values))
    is_rising = starts[0] == 0 and starts[-1] == len(values) and (np.diff(starts) >= 0).all()
    saved.require(is_rising, "starts", "rise from 0 to the number of values")
    restarts = np.flatnonzero(np.diff(rows) <= 0) + 1
    saved.require(np.isin(restarts, starts).all(), "features", "rise within each model")
    dev_ratio, kkt = (saved.floats(name, n_models, finite=False) for name in ("dev_ratio", "kkt"))
    return Models(intercepts, values, rows, starts, dev_ratio, kkt)
