"""The database layer: engine, tables, tenant-scoped queries and full-text search."""
