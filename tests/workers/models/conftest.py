"""Makes the model server fixtures available to the tests in this package."""

from tests.support.model_servers import batch_models, models  # noqa: F401
