"""The peers' bots. Each runs in its own virtual environment, so it cannot import the hub."""
