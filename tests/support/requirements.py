import os

import pytest


def unavailable(reason):
    """Skip a test that lacks something, except in CI, which must have everything."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
