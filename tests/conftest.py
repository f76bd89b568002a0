"""Fixtures for the optional reference folder, and a repeatable Hypothesis profile."""

import pytest
from hypothesis import HealthCheck, settings

import r_reference

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared():
    """The folder of R's answers and real data beside the checkout."""
    if not r_reference.SHARED.is_dir():
        pytest.skip(r_reference.ABSENT)
    return r_reference.SHARED


@pytest.fixture(scope="session")
def load_case(shared):
    """Load one of R's glmnet cases by name."""
    return r_reference.load_case
