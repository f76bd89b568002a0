"""Arrays and labels as strict JSON, and checked reading of them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import Floats

# JSON has no such numbers, so they are written as text.
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_LABEL_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "str": (str,),
    "object": (bool, int, float, str),
    **{f"{kind}{bits}": (int,) for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (int, float) for bits in (16, 32, 64)},
}


def floats_to_json(values: Any) -> Any:
    """Return a number or an array as (nested lists of) numbers, which read back exactly."""
    array = np.asarray(values)
    if np.isfinite(array).all():
        return array.tolist()
    cells = array.astype(object)
    for text, value in _NOT_FINITE.items():
        cells[np.isnan(array) if text == "NaN" else array == value] = text
    return cells.tolist()


def labels_to_json(labels: NDArray[Any]) -> dict[str, Any]:
    """Return labels and their array's type, or raise if JSON cannot hold them."""
    kind = "str" if labels.dtype.kind == "U" else labels.dtype.name
    values = [
        label.item() if isinstance(label, (np.number, np.bool_, np.str_)) else label
        for label in labels
    ]
    for label in values:
        if type(label) not in _LABEL_TYPES.get(kind, ()):
            raise ValueError(
                f"the label {label!r} cannot be saved: a model file holds labels that are text, "
                f"numbers or booleans, not {type(label).__name__}. Convert y, or use pickle"
            )
    return {"type": kind, "values": values}


@dataclass(frozen=True)
class Fields:
    """A JSON object, and where it lies in its file. Each reader raises ValueError on a misfit."""

    members: dict[str, Any]
    place: str = ""

    def require(self, holds: Any, key: str, rule: str) -> None:
        if not holds:
            raise ValueError(f"{self.place}{key} must {rule}")

    def raw(self, key: str) -> Any:
        self.require(key in self.members, key, "be present")
        return self.members[key]

    def has(self, key: str) -> bool:
        """Whether a member that may be null is not."""
        return self.raw(key) is not None

    def typed[T](self, key: str, kind: type[T]) -> T:
        value: T = self.raw(key)
        self.require(type(value) is kind, key, f"be of type {kind.__name__}, not {value!r:.40}")
        return value

    def choice(self, key: str, choices: Any) -> str:
        value = self.typed(key, str)
        self.require(value in choices, key, f"be one of {', '.join(choices)}, not {value!r:.40}")
        return value

    def count(self, key: str) -> int:
        value = self.typed(key, int)
        self.require(value >= 0, key, "not be negative")
        return value

    def child(self, key: str) -> Fields:
        return Fields(self.typed(key, dict), f"{self.place}{key}.")

    def children(self, key: str) -> list[Fields]:
        items = self._cells(key, (None,), (dict,))
        self.require(len(items), key, "not be empty")
        return [Fields(item, f"{self.place}{key}[{index}].") for index, item in enumerate(items)]

    def floats(self, key: str, *shape: int | None, finite: bool = True) -> Floats:
        """Read an array of this shape, in which None stands for any length."""
        cells = self._cells(key, shape, (int, float) if finite else (int, float, str))
        if not finite:
            texts = {cell for cell in cells.flat if isinstance(cell, str)}
            self.require(texts <= _NOT_FINITE.keys(), key, "hold numbers")
        values = cells.astype(np.float64)
        self.require(not finite or np.isfinite(values).all(), key, "be finite")
        return values

    def integers(self, key: str, length: int, highest: int) -> NDArray[np.int32]:
        cells = self._cells(key, (length,), (int,))
        self.require(((cells >= 0) & (cells <= highest)).all(), key, f"lie in [0, {highest}]")
        return cells.astype(np.int32)

    def flags(self, key: str, length: int) -> NDArray[np.bool_]:
        return self._cells(key, (length,), (bool,)).astype(bool)

    def labels(self, key: str) -> NDArray[Any]:
        saved = self.child(key)
        kind = saved.choice("type", _LABEL_TYPES)
        labels = np.array(saved._cells("values", (None,), _LABEL_TYPES[kind]).tolist(), kind)
        self.require(len(set(labels)) == len(labels) > 1, key, "be two or more distinct labels")
        return labels

    def _cells(
        self, key: str, shape: tuple[int | None, ...], kinds: tuple[type, ...]
    ) -> NDArray[Any]:
        cells = np.array(self.raw(key), dtype=object)
        fits = cells.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, cells.shape, strict=True)
        )
        wanted = " x ".join("any" if size is None else str(size) for size in shape) or "one value"
        self.require(fits, key, f"have the size {wanted}, not {cells.shape}")
        names = " or ".join(kind.__name__ for kind in kinds)
        self.require(set(map(type, cells.flat)) <= set(kinds), key, f"hold values of type {names}")
        return cells
