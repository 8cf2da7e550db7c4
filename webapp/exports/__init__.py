"""File downloads that the pages and the API share."""
