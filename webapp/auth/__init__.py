"""Authentication, authorization and access auditing of web requests."""
