"""Authentication of SIP requests, and identification of their tenant."""
