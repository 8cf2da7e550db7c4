"""Pagination, date ranges and errors that several services share."""
