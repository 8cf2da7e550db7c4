"""HTML forms that are generated from config models."""
