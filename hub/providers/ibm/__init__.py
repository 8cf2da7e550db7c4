"""IBM Watson Speech to Text."""
