"""The pages of the Routing menu section."""
