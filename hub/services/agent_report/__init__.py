"""The AI Voice Agent report."""
