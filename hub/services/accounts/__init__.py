"""Users, API tokens and two-factor authentication."""
