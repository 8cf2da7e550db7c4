"""Full-text search of call transcripts, and substring search of other columns.

Triggers mark a call's passage as stale whenever one of its source rows changes, and `index_stale_passages`
rebuilds it. Text is normalized in Python, so SQLite and PostgreSQL return the same results.
"""
