"""Dask arrays chunked by rows. The workers reduce their own rows, and the driver solves."""

from .._extras import require

require("dask.array", "dask")

from .predict import predict_chunks  # noqa: E402
from .problem import ChunkedProblem, read_chunks  # noqa: E402
from .trial import chunked_trial  # noqa: E402

__all__ = ["ChunkedProblem", "chunked_trial", "predict_chunks", "read_chunks"]
