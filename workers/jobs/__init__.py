"""Execution of database jobs and webhook deliveries: scheduling, leases and retries."""
