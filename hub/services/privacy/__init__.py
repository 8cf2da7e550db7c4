"""Deleting call data: by age in `retention`, and by phone number in `erasure`."""
