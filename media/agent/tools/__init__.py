"""The agent's function tools, and their execution."""
