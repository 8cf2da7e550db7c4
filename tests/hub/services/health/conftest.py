from tests.support.health import disk  # noqa: F401
