"""The pages of the System menu section."""
