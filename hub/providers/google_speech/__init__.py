"""Google Cloud Speech-to-Text and Text-to-Speech, version 1."""
