"""The pages of the AI Hub menu section."""
