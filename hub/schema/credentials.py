"""The description of a credential that a vendor or an e-commerce platform requires."""

from typing import NamedTuple


class CredentialField(NamedTuple):
    name: str
    label: str
    required: bool = True
    masked: bool = True  # Whether the form hides the input, like a password.
