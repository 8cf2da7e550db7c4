"""Query string validation."""

from flask import request

from hub.schema.base import ConfigModel


def parse_query_string[ModelT: ConfigModel](model: type[ModelT]) -> ModelT:
    """Validate the request's query string against `model`.

    An empty parameter counts as absent. An unknown one is rejected, since ignoring a misspelt filter
    would widen a search.
    """
    return model.parse({name: value for name, value in request.args.items() if value})
