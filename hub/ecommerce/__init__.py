"""API clients of e-commerce platforms. A new platform is one module and one entry in `registry`."""
