"""A call's state, route, CDR and recording, and the node-wide registries of calls and config snapshots."""
