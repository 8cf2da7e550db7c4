"""Agent drafts and saved test cases."""
