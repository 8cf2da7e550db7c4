"""The base classes and field types of config models, shared by `hub.config` and `hub.providers`."""
