from tests.support.health import disk, log_lines  # noqa: F401
