"""The config models of everything that a tenant can configure, and their validation.

Field names are stored and public.
"""
