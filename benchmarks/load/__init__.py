"""Load test: concurrent SIP calls to a real hub. docs/reference/performance.md has the method."""
