"""Sans-I/O SIP user agent: parsing, transactions, dialogs, INVITE sessions and SDP negotiation."""
