"""Editing and uploading knowledge base articles."""
