"""The call detail record (CDR): its event schema and usage counters."""
