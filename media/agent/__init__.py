"""The voice agent: `AgentSession`, its cascade and realtime engines, and its tools."""
