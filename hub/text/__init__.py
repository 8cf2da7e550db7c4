"""Text processing: languages, tokenizers, phone numbers and the normalization of user input."""
