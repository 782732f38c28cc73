import pytest


@pytest.fixture(scope="session")
def api():
    """The Python package of this build."""
    import package  # noqa: F401
    import relix

    return relix
