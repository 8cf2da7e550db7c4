"""Sanitizing of untrusted text for terminal output."""


def sanitize_terminal_text(text: str) -> str:
    """Replace control characters with spaces, so that model output cannot inject escape codes."""
    return "".join(char if char >= " " and not "\x7f" <= char <= "\x9f" else " " for char in text)
