import pytest

import drlexact as dx


@pytest.fixture
def prism(write):
    """Loads a text in the PRISM language."""
    return lambda text, **options: dx.load(write("m.nm", text), **options)
