"""Code shared between test modules: harnesses, servers, factories and helpers."""
