"""Labels beside predictions, checked and aligned for reports, curves and thresholds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import Floats, as_array, as_floats, is_frame
from ._response import Response, column_labels, encode_response

# Class probabilities that were rounded for a file, or held as float16, miss 1 by this much each.
_ROUNDING = 5e-3


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The rows that have both a prediction and some weight.

    y, predicted: (rows, K). K is 1 for two classes, where both refer to the event, classes[1].
    weights: divided by `unit`, the largest, so that no sum of them overflows.
    n, n_missing: how many of the given rows have a prediction, and how many have none.
    """

    y: Floats
    predicted: Floats
    weights: Floats
    unit: float
    classes: NDArray[Any] | None
    n: int
    n_missing: int


def align(response: Response, predicted: Floats, name: str) -> Outcomes:
    """Pair a response with predictions (n, K), which came from the argument `name`."""
    y, n_rows = response.y, len(response.y)
    weights = np.ones(n_rows) if response.weights is None else response.weights
    if len(predicted) != n_rows:
        raise ValueError(f"y has {n_rows} rows, but {name} has {len(predicted)}")
    if len(weights) != n_rows:
        raise ValueError(f"weights has {len(weights)} values, but y has {n_rows} rows")
    require((weights >= 0) & (weights < np.inf), weights, "weights must be finite and not negative")
    require(np.isfinite(y), y, "y must be finite")
    is_known = ~np.isnan(predicted).any(axis=1)
    n_known = int(np.count_nonzero(is_known))
    if n_known == 0:
        raise ValueError(f"{name} gives no row a prediction: it is empty, or missing in every row")
    used = is_known & (weights > 0)
    if not used.all():
        y, predicted, weights = y[used], predicted[used], weights[used]
    if len(y) == 0:
        raise ValueError("weights are 0 in every row that has a prediction")
    if response.classes is not None:
        _require_two_classes(y, response.classes)
    unit = float(weights.max())
    return Outcomes(y, predicted, weights / unit, unit, response.classes, n_known, n_rows - n_known)


def require(valid: NDArray[np.bool_], values: Floats, rule: str) -> None:
    """Raise with `rule` and the first row that breaks it."""
    if not valid.all():
        where = tuple(np.argwhere(~valid)[0])
        raise ValueError(f"{rule}, but row {where[0]} holds {values[where]}")


def _require_two_classes(y: Floats, classes: NDArray[Any]) -> None:
    is_present = y.any(axis=0) if y.shape[1] > 1 else np.array([(y < 1).any(), y.any()])
    if np.count_nonzero(is_present) < 2:
        raise ValueError(
            f"y has only one class ({classes[is_present].tolist()[0]!r}) in the rows that have a "
            "prediction and a positive weight, but two are needed to judge a classifier"
        )


def from_probabilities(
    y: Any, probability: Any, weights: Any, event: Any, classes: Any = None
) -> Outcomes:
    """Check the labels and probabilities of any model."""
    predicted = _probabilities(probability)
    n_columns = predicted.shape[1]
    response = _labels(y, weights, n_columns, classes)
    assert response.classes is not None
    labels = response.classes.tolist()
    if n_columns > 1 and is_frame(probability):
        names = column_labels(probability)
        if len(names) == len(labels) and set(names) == set(labels):
            predicted = predicted[:, [names.index(label) for label in labels]]
    if n_columns > 2:
        if event is not None:
            raise ValueError(f"event applies to two classes, but probability has {n_columns}")
        return align(response, predicted, "probability")
    if event is not None and event not in labels:
        raise ValueError(f"event must be one of the classes of y, {labels}, not {event!r}")
    if event is None or event == labels[1]:
        return align(response, predicted[:, -1:], "probability")
    flipped = Response(1 - response.y, response.weights, response.classes[::-1])
    return align(flipped, predicted[:, :1], "probability")


def _probabilities(probability: Any) -> Floats:
    """Return (n, 1) or (n, K) probabilities, with NaN where one is missing or masked."""
    if isinstance(probability, np.ma.MaskedArray):
        known = as_floats(probability.data, "probability")
        probability = np.where(np.ma.getmaskarray(probability), np.nan, known)
    values = as_floats(probability, "probability")
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            "probability must have a value for each row, or a column for each class, "
            f"but its shape is {values.shape}"
        )
    values = values[:, None] if values.ndim == 1 else values
    require(
        ~((values < 0) | (values > 1)),
        values,
        'probability must lie in [0, 1] (predict needs type="response")',
    )
    if values.shape[1] > 1:
        totals = values.sum(axis=1)
        rule = "the columns of probability, one for each class, must sum to 1"
        require(~(np.abs(totals - 1) > _ROUNDING * min(values.shape[1], 10)), totals, rule)
    return values


def _labels(y: Any, weights: Any, n_columns: int, classes: Any) -> Response:
    n_classes = max(n_columns, 2)
    if classes is not None:
        classes = as_array(classes, "classes")
        if classes.shape != (n_classes,) or len(set(classes.tolist())) != n_classes:
            raise ValueError(f"classes must be {n_classes} distinct labels, not {classes.tolist()}")
    family = "multinomial" if n_columns > 2 else "binomial"
    try:
        response = encode_response(y, family, weights, classes=classes)
    except ValueError as error:  # Its advice is for a fit.
        found, is_advice, _ = str(error).partition(", but family=")
        if not is_advice:
            raise
        raise ValueError(f"{found}, but probability describes two") from None
    if n_columns > 2 and response.y.shape[1] != n_columns:
        raise ValueError(
            f"probability has {n_columns} columns, but y has {response.y.shape[1]} classes; "
            "if some are absent from y, name the columns with classes="
        )
    return response
