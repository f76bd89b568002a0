"""Optional dependencies, imported when a feature first needs them."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or raise ImportError with the command that installs `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this feature needs {module}, which could not be imported ({error}). "
            f'In a checkout of lambdapath, run: pip install ".[{extra}]"',
            name=module,
        ) from error
