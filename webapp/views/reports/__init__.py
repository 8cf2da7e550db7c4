"""The pages of the Reports menu section."""
