"""Passive calls: the PBX carries the call, and the hub receives a copy by SIPREC or tap streams."""
