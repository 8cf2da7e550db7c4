"""Errors that several services raise."""


class PermissionDeniedError(Exception):
    """The actor's role does not allow the change. The message is shown to the user."""
