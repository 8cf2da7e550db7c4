"""Cluster health, for the status page, the API, /metrics, alert e-mail and `aihub doctor`."""
