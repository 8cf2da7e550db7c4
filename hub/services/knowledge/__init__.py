"""The knowledge base's hybrid search: articles are chunked, embedded, indexed by keyword and retrieved."""
