"""The config models of the tools that agents can call."""
