"""Encoding of y: labels, counts or numbers become the (n, K) array that the engine reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._families import CLASSIFIERS, check_family
from ._inputs import Floats, as_array, as_floats, as_vector, is_frame, is_missing

# y is stored as n x K, so a column of identifiers or measurements would need n x n.
MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Response:
    """An encoded response.

    y: (n, K). K is 1, except for multinomial, whose rows hold the share of each class.
        Binomial y is the share of events.
    weights: (n,) with the row totals of count columns folded in, or None for equal weights.
    classes: the labels in order (for binomial, the second is the event), or None for numbers.
    """

    y: Floats
    weights: Floats | None
    classes: NDArray[Any] | None

    def class_shares(self) -> Floats | None:
        """Return the weighted share of each class, or None if there are no classes."""
        if self.classes is None:
            return None
        totals = self.class_totals(1.0 if self.weights is None else self.weights.max())
        shares: Floats = totals / totals.sum()
        return shares

    def class_totals(self, unit: float) -> Floats:
        """Return the weight of each class, in a unit that keeps it from overflowing."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights / unit
        totals: Floats = np.einsum("i,ik->k", weights, self.y)
        if self.y.shape[1] == 1:
            totals = np.append(np.einsum("i,ik->k", weights, 1 - self.y), totals)
        return totals


def encode_response(
    y: Any,
    family: str,
    weights: Any = None,
    *,
    classes: NDArray[Any] | None = None,
    partial: bool = False,
) -> Response:
    """Encode y for `family`.

    Labels are sorted, unless y is a categorical with an order of its own. Two or more columns
    are counts or proportions. To encode new data for an existing fit, pass its `classes`: then
    some may be absent from y, and any other label is an error. If y is only `partial`, all its
    counts may be 0.
    """
    check_family(family)
    if y is None:
        raise TypeError("y is required, but None was given")
    weights = None if weights is None else as_vector(weights, "weights")
    if family not in CLASSIFIERS:
        return Response(as_vector(y, "y")[:, None], weights, None)
    array = _label_array(y)
    if array.ndim == 2 and array.shape[1] > 1:
        names = column_labels(y) if is_frame(y) else None
        counts = as_floats(array, "y")
        if not (partial or counts.any()):
            raise ValueError("the counts in y are all 0")
        return _from_counts(counts, names, family, weights, classes)
    found, codes = distinct_labels(array)
    if classes is None:
        classes = classes_of(found, y, family)
    if classes is not found:
        codes = _positions(found, classes)[codes]
    indicated = np.arange(len(classes)) if family == "multinomial" else 1
    return Response((codes[:, None] == indicated).astype(np.float64), weights, classes)


def distinct_labels(y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the sorted distinct labels, and the position among them of each row's label."""
    array = _label_array(y)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"y must be labels or columns of counts, but its shape is {array.shape}")
    return _distinct(array.reshape(-1))


def classes_of(found: NDArray[Any], y: Any, family: str) -> NDArray[Any]:
    """Return the labels `found` in y as classes, if the family can take so many."""
    classes = _in_declared_order(found, y)
    _check_class_count(classes, family)
    return classes


def column_labels(frame: Any) -> list[Any]:
    """Return the column labels of a pandas or polars frame, or of an Arrow table."""
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def _label_array(y: Any) -> NDArray[Any]:
    array = as_array(y, "y")
    if array.dtype.kind in "US" and isinstance(y, (list, tuple)):
        return np.array(y, dtype=object)  # NumPy turns a NaN among text into the label "nan".
    if array.dtype.kind == "c":
        raise TypeError("y is complex, but must hold labels or counts")
    return array


def _distinct(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if labels.dtype.kind in "OT":
        return _distinct_objects(labels.tolist())
    if labels.dtype.kind in "biuf" and len(labels):
        # Two numeric labels are the usual case, and need no sort.
        low, high = labels.min(), labels.max()
        is_high = labels == high
        if -np.inf < low < high < np.inf and (is_high | (labels == low)).all():
            return np.array([low, high]), is_high.astype(np.int8)
    if labels.dtype.kind in "fmM" and not np.isfinite(labels).all():
        row = np.flatnonzero(~np.isfinite(labels))[0]
        raise ValueError(f"y must be finite and not missing, but row {row} is {labels[row]}")
    return np.unique(labels, return_inverse=True)


def _distinct_objects(labels: list[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    try:
        distinct = set(labels)
    except TypeError as error:
        raise TypeError(f"y must hold one label in each row: {error}") from None
    if any(map(is_missing, distinct)):
        row = next(row for row, label in enumerate(labels) if is_missing(label))
        raise ValueError(f"y must be finite and not missing, but row {row} is {labels[row]}")
    try:
        ordered = sorted(distinct)
    except TypeError as error:
        raise TypeError(f"y mixes labels of types that have no common order: {error}") from None
    position = {label: index for index, label in enumerate(ordered)}
    codes = np.fromiter(map(position.__getitem__, labels), np.intp, len(labels))
    return np.fromiter(ordered, object, len(ordered)), codes


def _in_declared_order(found: NDArray[Any], y: Any) -> NDArray[Any]:
    """Order labels as a pandas categorical or a polars Enum declares, like an R factor."""
    declared = getattr(getattr(y, "dtype", None), "categories", None)
    if not hasattr(declared, "to_numpy"):
        return found
    return np.asarray(found[np.argsort(_positions(found, np.asarray(declared)))])


def _positions(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    position = {label: index for index, label in enumerate(classes.tolist())}
    try:
        return np.array([position[label] for label in labels.tolist()], dtype=np.intp)
    except KeyError as error:
        raise ValueError(
            f"y holds the label {error}, which is not among the classes {_listing(classes)}"
        ) from None


def _listing(classes: NDArray[Any]) -> str:
    return ", ".join(map(repr, classes[:6].tolist())) + (", ..." if len(classes) > 6 else "")


def _check_class_count(classes: NDArray[Any], family: str) -> None:
    count = len(classes)
    if count == 0:
        raise ValueError("y has no rows")
    if count == 1:
        raise ValueError(f"y has only one class ({_listing(classes)}), but a fit needs two")
    if family == "binomial" and count > 2:
        raise ValueError(
            f'y has {count} classes ({_listing(classes)}), but family="binomial" needs two. '
            'Use family="multinomial", or give proportions as two columns, the event second'
        )
    if count > MAX_CLASSES:
        raise ValueError(
            f"y has {count} classes ({_listing(classes)}), but the limit is {MAX_CLASSES}"
        )


def _from_counts(
    counts: Floats,
    names: list[Any] | None,
    family: str,
    weights: Floats | None,
    classes: NDArray[Any] | None,
) -> Response:
    n_rows, n_columns = counts.shape
    labels = np.arange(n_columns) if names is None else np.fromiter(names, object, n_columns)
    if classes is None:
        classes = labels
        _check_class_count(classes, family)
    elif len(classes) != n_columns:
        raise ValueError(f"y has {n_columns} columns, but the fit has {len(classes)} classes")
    elif names is not None and set(names) == set(classes.tolist()):
        counts = counts[:, _positions(classes, labels)]
    _require_non_negative(counts, "the counts in y")
    totals = counts.sum(axis=1)
    shares = np.full_like(counts, 1 / n_columns)  # Rows with no counts get no weight.
    np.divide(counts, totals[:, None], out=shares, where=totals[:, None] > 0)
    if weights is not None:
        if len(weights) != n_rows:
            raise ValueError(f"weights has {len(weights)} values, but y has {n_rows} rows")
        _require_non_negative(weights, "weights")  # A total of 0 would hide it from the engine.
        totals *= weights
    return Response(shares if family == "multinomial" else shares[:, 1:].copy(), totals, classes)


def _require_non_negative(values: Floats, name: str) -> None:
    valid = (values >= 0) & (values < np.inf)
    if not valid.all():
        where = tuple(np.argwhere(~valid)[0])
        raise ValueError(
            f"{name} must be finite and not negative, but row {where[0]} holds {values[where]}"
        )
