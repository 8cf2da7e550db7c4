"""Route declarations, request parsing, pagination and OpenAPI generation for the REST API."""
