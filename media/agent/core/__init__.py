"""What every part of an agent session depends on: its context, engine interface, prompt and failover."""
