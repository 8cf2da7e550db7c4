"""Fault injection into a real hub under load. docs/operations/faults.md has the method."""
